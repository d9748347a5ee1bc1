//! Pages the user about an urgent row, once, with nothing in the page that a model wrote.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use url::Url;

use super::row::Row;
use crate::tasks::clock::DAY;
use crate::tasks::store::TaskStore;
use crate::trusted::http_client;

/// Closing and filing again must not become a way to page all night.
const PAGES_A_DAY: usize = 10;
const PATIENCE: Duration = Duration::from_secs(20);

impl TaskStore {
    pub(super) fn can_page(&self) -> bool {
        self.settings.page.webhook.is_some() || !self.settings.page.command.is_empty()
    }

    /// A page that plainly failed is tried again at the next call. A page that may have arrived is
    /// not.
    pub async fn send_pages(&self) -> Result<()> {
        while self.can_page()
            && let Some(row) = self.claim_page()?
        {
            let Ok(sent) = tokio::time::timeout(PATIENCE, self.send(&row)).await else {
                tracing::warn!("the page for row {} got no answer", row.number);
                continue;
            };
            if let Err(error) = sent {
                self.with_actions(|ledger| {
                    ledger
                        .rows
                        .iter_mut()
                        .filter(|own| own.id == row.id)
                        .for_each(|own| own.paged = None);
                    Ok(())
                })?;
                return Err(error.context(format!("cannot page about row {}", row.number)));
            }
        }
        Ok(())
    }

    fn claim_page(&self) -> Result<Option<Row>> {
        self.with_actions(|ledger| {
            let now = ledger.now;
            let paged = ledger.rows.iter().filter_map(|row| row.paged);
            if paged.filter(|at| now.duration_since(*at) < DAY).count() >= PAGES_A_DAY {
                return Ok(None);
            }
            let row = ledger
                .rows
                .iter_mut()
                .find(|row| row.open && row.urgent && row.paged.is_none());
            Ok(row.map(|row| {
                row.paged = Some(now);
                row.clone()
            }))
        })
    }

    /// Sends the page to the webhook, or runs the command if there is no webhook or it fails.
    async fn send(&self, row: &Row) -> Result<()> {
        let (number, impact, workspace) = (
            row.number,
            row.impact.name(),
            self.workspace.to_string_lossy(),
        );
        let text = format!("hotcell: urgent action #{number} ({impact}) is waiting in {workspace}");
        let page =
            json!({ "text": text, "number": number, "impact": impact, "workspace": workspace });
        let mut sent = Err(anyhow::anyhow!("no pager is configured"));
        if let Some(url) = &self.settings.page.webhook {
            sent = post(url, &page).await;
        }
        if let (Err(_), [program, arguments @ ..]) = (&sent, self.settings.page.command.as_slice())
        {
            let mut command = Command::new(program);
            // The command does not run in the workspace, where a tool could have left a script of
            // the same name.
            command.args(arguments).current_dir("/");
            command
                .env("HOTCELL_PAGE", &text)
                .env("HOTCELL_ACTION", number.to_string())
                .env("HOTCELL_IMPACT", impact);
            sent = run(command, &page)
                .await
                .with_context(|| format!("`{program}` failed"));
        }
        sent
    }
}

async fn post(url: &Url, page: &Value) -> Result<()> {
    let response = http_client::builder()
        .build()?
        .post(url.clone())
        .json(page)
        .send()
        .await;
    // A webhook's URL is its password, so it is kept out of the error.
    response
        .and_then(reqwest::Response::error_for_status)
        .map_err(reqwest::Error::without_url)?;
    Ok(())
}

async fn run(mut command: Command, page: &Value) -> Result<()> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // The command need not read its stdin.
        let _ = stdin.write_all(format!("{page}\n").as_bytes()).await;
    }
    let status = child.wait().await?;
    ensure!(status.success(), "{status}");
    Ok(())
}
