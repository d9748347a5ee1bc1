//! `fetch`. It adds no header of its own: only a bare GET can go out unasked.

mod markdown;
mod reply;

use guest_common::http::{Request, Response};
use url::Url;

const REDIRECTS: usize = 10;

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/tools/fetch.wit"],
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
        for redirects in 0..=REDIRECTS {
            let response = request.send()?;
            if !redirect(&mut request, &response)? {
                let reply = reply::Reply {
                    request,
                    response,
                    was_redirected: redirects > 0,
                };
                return reply.show(offset, is_repeatable);
            }
        }
        Err(format!("{url} redirects more than {REDIRECTS} times"))
    }
}

fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text)
        .map_err(|error| format!("`{text}` is not a whole http or https URL: {error}"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(
            "a URL cannot hold a user name or password; use an Authorization header".into(),
        );
    }
    Ok(url)
}

/// Turns the request into the one that the response redirects to, if it does.
fn redirect(request: &mut Request, response: &Response) -> Result<bool, String> {
    let (301..=303 | 307 | 308, Some(location)) = (response.status, response.header("location"))
    else {
        return Ok(false);
    };
    let next = request.url.join(location).map_err(|error| {
        format!(
            "{} redirects to something that is not a URL: {error}",
            request.url
        )
    })?;
    let becomes_get = match response.status {
        301 | 302 => request.method == "POST",
        303 => request.method != "HEAD",
        _ => false,
    };
    if becomes_get {
        request.method = "GET".into();
        request.body = None;
        request
            .headers
            .retain(|(name, _)| !name.to_ascii_lowercase().starts_with("content-"));
    }
    // Any header may be a credential, and it was meant for the first origin alone.
    if next.origin() != request.url.origin() {
        request
            .headers
            .retain(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    }
    request.url = next;
    Ok(true)
}
