//! Sends the user to a server's sign-in page.

use std::process::{Command, Stdio};

use url::Url;

use crate::cli::terminal;
use crate::tools::servers::SignInOptions;

#[derive(clap::Args)]
#[command(next_help_heading = "OAuth")]
pub struct SignInFlags {
    /// The client that you registered, where hotcell cannot register itself
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// The variable, or the entry of [secrets], that holds that client's secret
    #[arg(long, value_name = "NAME", requires = "client_id")]
    client_secret: Option<String>,
    /// The port of the redirect to http://127.0.0.1:PORT/callback [default: any]
    #[arg(long, value_name = "PORT")]
    callback_port: Option<u16>,
}

impl SignInFlags {
    pub fn options(&self) -> SignInOptions {
        SignInOptions {
            client_id: self.client_id.clone(),
            client_secret_name: self.client_secret.clone(),
            port: self.callback_port.unwrap_or_default(),
            visit,
        }
    }
}

/// The page is printed too, since there may be no browser on this machine.
fn visit(page: &Url) {
    terminal::note(format!("The server wants you to sign in, at:\n{page}"));
    let usual = match cfg!(target_os = "macos") {
        true => "open",
        false => "xdg-open",
    };
    let chosen = std::env::var("BROWSER").ok();
    let browser = chosen.or_else(|| terminal::is_interactive().then(|| usual.to_owned()));
    let words = browser.and_then(|browser| shlex::split(&browser));
    if let Some([program, arguments @ ..]) = words.as_deref() {
        let mut command = Command::new(program);
        command.args(arguments).arg(page.as_str()).current_dir("/");
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        std::thread::spawn(move || command.status());
    }
}
