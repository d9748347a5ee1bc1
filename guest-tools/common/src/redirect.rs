//! Follows redirects. The host judges each hop as a new request.

use crate::http::{Request, Response};

const REDIRECTS: usize = 10;

/// Leaves `request` as the last one that was sent.
pub fn follow(request: &mut Request) -> Result<Response, String> {
    let first = request.url.clone();
    for _ in 0..=REDIRECTS {
        let response = request.send()?;
        if !redirect(request, &response)? {
            return Ok(response);
        }
    }
    Err(format!("{first} redirects more than {REDIRECTS} times"))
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
