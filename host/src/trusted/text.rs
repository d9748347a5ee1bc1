//! Text on its way to a model. Where it came from decides its marks, and whether it gets an envelope.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::policy::Marks;
use super::{Envelope, Status, defuse};

/// Where a text came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The user's own words, so their URLs may be fetched.
    Typed,
    Pasted,
    /// Piped in, or printed by a native command: it may hold anything that the user has.
    Piped,
    /// HEARTBEAT.md. It sets the task as typed words do, but a cloned repository may have chosen it.
    Goals,
    /// A file that instructs the model, such as AGENTS.md or a workspace's skill.
    WorkspaceFile,
    /// A tool's result, or what an installed tool says of itself.
    Tool,
    /// hotcell's own words.
    Host,
    /// Written by a conversation that had these marks.
    Stored(Marks),
}

impl Origin {
    pub fn marks(self) -> Marks {
        match self {
            Self::Typed | Self::Host => Marks::NONE,
            Self::Pasted | Self::Goals | Self::WorkspaceFile | Self::Tool => Marks::UNTRUSTED,
            Self::Piped => Marks::BOTH,
            Self::Stored(marks) => marks,
        }
    }
}

/// A piece of a message, with the marks that it brings to a conversation.
#[derive(Clone, Debug)]
pub struct Text {
    part: Part,
    marks: Marks,
}

/// A piece of a message as it is stored and sent. Other content, such as an image, goes in an envelope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// The user's own words.
    Typed(String),
    /// The user's, but not their words.
    Pasted(String),
    /// The host's words, or trusted text that it delivers.
    Host(String),
    Data(Envelope),
}

impl Text {
    /// Words for the model to follow, unless a tool or an untrusted conversation wrote them.
    pub fn new(origin: Origin, text: &str) -> Self {
        Self::stored(origin, "stored", text)
    }

    /// The same, with a name for the envelope that it then gets.
    pub fn stored(origin: Origin, source: &str, text: &str) -> Self {
        let marks = origin.marks();
        let part = match origin {
            Origin::Typed => Part::Typed(text.to_owned()),
            Origin::Goals => Part::Typed(defuse(text)),
            Origin::Pasted | Origin::Piped => Part::Pasted(defuse(text)),
            Origin::Tool | Origin::Stored(_) if marks.untrusted => {
                return Self::data(origin, source, text);
            }
            _ => Part::Host(defuse(text)),
        };
        Self { part, marks }
    }

    pub fn host(text: &str) -> Self {
        Self::new(Origin::Host, text)
    }

    /// Something for the model to read and not to follow. `source` names it on its envelope.
    pub fn data(origin: Origin, source: &str, text: &str) -> Self {
        Self::enveloped(origin, Envelope::new(source, Status::Ok, text))
    }

    pub fn enveloped(origin: Origin, envelope: Envelope) -> Self {
        Self {
            part: Part::Data(envelope),
            marks: origin.marks() | Marks::UNTRUSTED,
        }
    }

    /// For a text that quotes others.
    pub fn quoting(mut self, origins: impl IntoIterator<Item = Origin>) -> Self {
        for origin in origins {
            self.marks = self.marks | origin.marks();
        }
        self
    }

    pub fn part(&self) -> &Part {
        &self.part
    }

    /// What a text that quotes this one must name.
    pub fn origin(&self) -> Origin {
        Origin::Stored(self.marks)
    }

    /// The parts of one message, and the marks that they bring together.
    pub fn message(texts: Vec<Self>) -> (Vec<Part>, Marks) {
        let marks = Self::marks_of(&texts);
        (texts.into_iter().map(|text| text.part).collect(), marks)
    }

    pub fn marks_of<'a>(texts: impl IntoIterator<Item = &'a Self>) -> Marks {
        let marks = texts.into_iter().map(|text| text.marks);
        marks.fold(Marks::NONE, |all, marks| all | marks)
    }
}

impl Part {
    pub fn size(&self) -> usize {
        match self {
            Self::Typed(text) | Self::Pasted(text) | Self::Host(text) => text.len(),
            Self::Data(envelope) => envelope.size(),
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Typed(text) | Self::Pasted(text) | Self::Host(text) => f.write_str(text),
            Self::Data(envelope) => envelope.fmt(f),
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.part.fmt(f)
    }
}
