use exports::example::ordinary::values::{self, CounterBorrow, Everything, Item};
use wasi::http::outgoing_handler::handle;
use wasi::http::types::{Fields, OutgoingRequest, Scheme};

wit_bindgen::generate!({
    path: ["../../../wit/wasi", "wit"],
    world: "example:ordinary/ordinary",
    generate_all,
});

struct Ordinary;
export!(Ordinary);

impl values::GuestCounter for Ordinary {
    fn new() -> Self {
        Self
    }
}

impl values::Guest for Ordinary {
    type Counter = Self;

    fn echo(value: Everything) -> Everything {
        value
    }

    fn halve(number: i64) -> Result<i64, Item> {
        eprintln!("halving {number}");
        match number % 2 {
            0 => Ok(number / 2),
            _ => Err(Item {
                full_name: "odd".into(),
                count: 1,
            }),
        }
    }

    fn restart(_: CounterBorrow<'_>) {}
}

impl Guest for Ordinary {
    fn read_file(path: String) -> Result<String, String> {
        std::fs::read_to_string(path).map_err(|error| error.to_string())
    }

    fn save(path: String, text: String) -> Result<(), String> {
        std::fs::write(path, text).map_err(|error| error.to_string())
    }

    fn setting(key: String) -> (Option<String>, Option<String>) {
        (
            wasi::config::store::get(&key).unwrap(),
            std::env::var(key).ok(),
        )
    }

    fn probe(authority: String, path: String) -> Result<u16, String> {
        let request = OutgoingRequest::new(Fields::new());
        request.set_scheme(Some(&Scheme::Http)).unwrap();
        request.set_authority(Some(&authority)).unwrap();
        request.set_path_with_query(Some(&path)).unwrap();
        let pending = handle(request, None).map_err(|error| error.to_string())?;
        pending.subscribe().block();
        let response = pending.get().unwrap().unwrap();
        Ok(response.map_err(|error| error.to_string())?.status())
    }

    fn reserve(mebibytes: u32) -> u32 {
        std::hint::black_box(Vec::<u8>::with_capacity((mebibytes as usize) << 20));
        mebibytes
    }
}
