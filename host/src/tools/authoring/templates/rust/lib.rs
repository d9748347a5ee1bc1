mod wasi_http;

// `hotcell tool build` writes this file: wit/, with the packages that it depends on.
wit_bindgen::generate!({ path: "build/world.wit", generate_all });

struct Tool;
export!(Tool);

impl Guest for Tool {
    fn greet(name: String) -> Result<String, String> {
        if name.is_empty() {
            return Err("the name is empty".into());
        }
        Ok(format!("Hello, {name}!"))
    }

    fn download(url: String) -> Result<String, String> {
        let response = wasi_http::request("GET", &url, &[], b"")?;
        if response.status != 200 {
            return Err(format!("HTTP {}", response.status));
        }
        Ok(String::from_utf8_lossy(&response.body).into_owned())
    }
}
