//! `download`. Its request is as bare as `fetch`'s, and the host lets it read no file.

use std::fs::File;
use std::io;

use guest_common::files::{cannot, making_folders, resolve_file};
use guest_common::http::{Request, parse_url};
use guest_common::redirect;
use guest_common::text::{counted, head};

const TYPE_BYTES: usize = 200;

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/tools/download.wit"],
    world: "hotcell:download/download",
    generate_all,
});

struct Tools;
export!(Tools);

impl exports::hotcell::download::tools::Guest for Tools {
    fn download(url: String, path: String) -> Result<String, String> {
        let target = resolve_file(&path)?;
        let mut request = Request {
            method: "GET".into(),
            url: parse_url(&url)?,
            headers: Vec::new(),
            body: None,
        };
        let response = redirect::follow(&mut request)?;
        // These carry no content, or only a part of it.
        if !response.is_success() || (204..=206).contains(&response.status) {
            return Err(format!(
                "{} answered HTTP {}, so nothing was saved",
                request.url, response.status
            ));
        }
        // Servers often label a gzip file as a compressed reply.
        let is_gzip_file = [".gz", ".tgz", ".svgz"]
            .iter()
            .any(|end| path.ends_with(end));
        let mut body = if is_gzip_file {
            response.raw_body()
        } else {
            response.body()
        }?;
        let mut file =
            making_folders(&target, || File::create(&target)).map_err(cannot("write", &path))?;
        let saved = io::copy(&mut body, &mut file).unwrap_or_else(|error| {
            // A call that returns keeps its changes, and half a file must not replace a whole one.
            eprintln!("cannot save {path}: {error}");
            std::process::abort()
        });
        let kind = head(
            response.header("content-type").unwrap_or("no stated type"),
            TYPE_BYTES,
        );
        Ok(format!(
            "Saved {} ({kind}) to {path}.",
            counted(saved, "byte")
        ))
    }
}
