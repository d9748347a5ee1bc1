//! `hotcell setup`.

use anyhow::Result;

use super::{
    Context, Exit, GrantFlags, ModelFlags, first_run, interrupt, learning, session, terminal,
};
use crate::model::EMBEDDED_MODEL;
use crate::tools::python;
use crate::wording::models;

/// Compile the built-in tools ahead of their first use
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hotcell setup
  hotcell setup python
  hotcell setup model
  hotcell setup recall")]
pub struct Setup {
    /// What else to get ready
    extra: Option<Extra>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Extra {
    /// Build the runtime of run_python; needs Python 3
    Python,
    /// Download the embedded model, and use it if no other is configured
    Model,
    /// Download an embedding model, with which memory is found by meaning too
    Recall,
}

impl Setup {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        interrupt::listen()?;
        match self.extra {
            Some(Extra::Python) => drop(python::build(&context.home, &session::show_step)?),
            Some(Extra::Model) => get_embedded_model(context).await?,
            Some(Extra::Recall) => {
                learning::set_up_recall(&mut context.clone()).await?;
                return Ok(Exit::Done);
            }
            None => {}
        }
        session::toolbox(context, &GrantFlags::default())?
            .compile_builtins()
            .await?;
        terminal::print("The built-in tools are ready.");
        terminal::show(context.how_to_get_python());
        Ok(Exit::Done)
    }
}

async fn get_embedded_model(context: &Context) -> Result<()> {
    let flags = ModelFlags {
        model: Some(EMBEDDED_MODEL.to_owned()),
        ..ModelFlags::default()
    };
    let model = session::open_model(context, &flags).await?;
    match session::model_choice(context, &ModelFlags::default()).name(&context.settings) {
        Some(name) if name != EMBEDDED_MODEL => {
            terminal::print(format!(
                "The embedded model is ready. To use it in place of {name}: --model {EMBEDDED_MODEL}"
            ));
        }
        _ => first_run::store_model(context, EMBEDDED_MODEL)?,
    }
    terminal::show(models::caveat(&*model));
    Ok(())
}
