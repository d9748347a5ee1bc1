//! Takes each argument as a GET, `URL [NAME:VALUE]…`, follows redirects with the same headers,
//! and prints the replies. `$KEY` stands for that variable, as an API client would use it.
//! A header named `body` is sent as the body.

use std::io::Read;

use wasip2::http::outgoing_handler::handle;
use wasip2::http::types::{ErrorCode, Fields, OutgoingBody, OutgoingRequest, Scheme};

struct Requests;

wasip2::cli::command::export!(Requests);

impl wasip2::exports::cli::run::Guest for Requests {
    fn run() -> Result<(), ()> {
        let key = std::env::var("KEY").unwrap_or_default();
        println!("key: {key}");
        for argument in wasip2::cli::environment::get_arguments().iter().skip(1) {
            let argument = argument.replace("$KEY", &key);
            let mut words = argument.split(' ');
            let mut url = words.next().map(str::to_owned);
            let headers: Vec<_> = words.filter_map(|word| word.split_once(':')).collect();
            while let Some(next) = url {
                url = get(&next, &headers).map_err(|error| eprintln!("{error:?}"))?;
            }
        }
        Ok(())
    }
}

/// Gives the reply's Location.
fn get(url: &str, headers: &[(&str, &str)]) -> Result<Option<String>, ErrorCode> {
    let fields = Fields::new();
    for (name, value) in headers.iter().filter(|(name, _)| *name != "body") {
        fields.append(name, value.as_bytes()).unwrap();
    }
    let rest = url.strip_prefix("http://").unwrap();
    let (authority, path) = rest.split_at(rest.find('/').unwrap());
    let request = OutgoingRequest::new(fields);
    request.set_scheme(Some(&Scheme::Http)).unwrap();
    request.set_authority(Some(authority)).unwrap();
    request.set_path_with_query(Some(path)).unwrap();
    let sent = request.body().unwrap();
    let pending = handle(request, None)?;
    for (_, text) in headers.iter().filter(|(name, _)| *name == "body") {
        let _ = sent
            .write()
            .unwrap()
            .blocking_write_and_flush(text.as_bytes());
    }
    let _ = OutgoingBody::finish(sent, None);
    pending.subscribe().block();
    let reply = pending.get().unwrap().unwrap()?;
    let (body, mut text) = (reply.consume().unwrap(), String::new());
    body.stream().unwrap().read_to_string(&mut text).unwrap();
    let mut location = None;
    for (name, value) in reply.headers().entries() {
        let value = String::from_utf8(value).unwrap();
        text += &format!("\n{name}: {value}");
        location = location.or((name == "location").then_some(value));
    }
    // Reversed, so that taking the value out of the result cannot hide that the tool saw it.
    println!("{}", text.chars().rev().collect::<String>());
    Ok(location)
}
