//! `fetch`. It adds no header of its own: only a bare GET can go out unasked.

mod charset;
mod markdown;
mod nesting;
mod reply;
mod table;

use guest_common::http::{Request, parse_url};
use guest_common::redirect;

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/parse", "../../wit/tools/fetch.wit"],
    world: "hotcell:fetch/fetch",
    generate_all,
});

struct Tools;
export!(Tools);

impl exports::hotcell::fetch::tools::Guest for Tools {
    fn fetch(
        url: String,
        method: Option<String>,
        headers: Option<Vec<(String, String)>>,
        body: Option<String>,
        offset: Option<u32>,
    ) -> Result<String, String> {
        let method = method.filter(|method| !method.is_empty());
        let mut request = Request {
            method: method.map_or("GET".into(), |method| method.to_ascii_uppercase()),
            url: parse_url(&url)?,
            headers: headers.unwrap_or_default(),
            body: body.filter(|body| !body.is_empty()),
        };
        let offset = offset.unwrap_or(0) as usize;
        let is_repeatable = request.method == "GET";
        if request.body.is_some() && matches!(&*request.method, "GET" | "HEAD") {
            return Err(format!(
                "a {} has no body; give a `method` such as POST",
                request.method
            ));
        }
        if offset > 0 && !is_repeatable {
            return Err("`offset` sends the request again, so it is only for GET".into());
        }
        let asked = request.url.clone();
        let response = redirect::follow(&mut request)?;
        let reply = reply::Reply {
            was_redirected: request.url != asked,
            request,
            response,
        };
        reply.show(offset, is_repeatable)
    }
}
