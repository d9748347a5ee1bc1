//! The `[heartbeat]` table, which also covers human actions and the board's workers.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use jiff::civil::Time;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::Deserialize;
use url::Url;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HeartbeatSettings {
    pub every: Period,
    /// The budget counts tokens sent and received in one local day.
    pub daily_tokens: u64,
    pub quiet_hours: Option<QuietHours>,
    /// Idle beats stretch `every` up to this many times.
    pub idle_backoff: NonZeroU32,
    /// Failed beats in a row before a pause.
    pub pause_after: NonZeroU32,
    /// Beats kept in the log, with their conversations.
    pub log_beats: NonZeroU32,
    pub max_open_actions: usize,
    /// How long a silent worker keeps its card.
    pub lease: Period,
    pub page: PageSettings,
}

impl Default for HeartbeatSettings {
    fn default() -> Self {
        let count = |count| NonZeroU32::new(count).expect("the defaults are not zero");
        Self {
            every: Period(SignedDuration::from_mins(30)),
            daily_tokens: 2_000_000,
            quiet_hours: None,
            idle_backoff: count(8),
            pause_after: count(3),
            log_beats: count(2000),
            max_open_actions: 10,
            lease: Period(SignedDuration::from_mins(1)),
            page: PageSettings::default(),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PageSettings {
    pub webhook: Option<Url>,
    /// A program and its arguments.
    pub command: Vec<String>,
}

/// A length from a second to ten years, so that adding it to a time cannot overflow.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Period(pub SignedDuration);

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let spelled = match lower.as_str() {
            "hour" | "hourly" => "1h",
            "day" | "daily" => "1d",
            "week" | "weekly" => "1w",
            other => other,
        };
        let allowed = SignedDuration::from_secs(1)..=SignedDuration::from_hours(24 * 3650);
        spelled
            .parse::<Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .ok()
            .filter(|length| allowed.contains(length))
            .map(Self)
            .ok_or_else(|| {
                format!("`{text}` is not a length of time such as 90s, 30m, 2h, 1d or 1w")
            })
    }
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// A span of local time, such as `22:00-07:00`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct QuietHours {
    start: Time,
    end: Time,
}

impl QuietHours {
    /// How long they still last, if `time` is within them.
    pub fn left_at(self, time: Time) -> Option<SignedDuration> {
        let left = time.duration_until(self.end);
        let day = SignedDuration::from_hours(if left.is_negative() { 24 } else { 0 });
        self.contains(time).then(|| left + day)
    }

    pub fn contains(self, time: Time) -> bool {
        if self.start < self.end {
            self.start <= time && time < self.end
        } else {
            self.start <= time || time < self.end
        }
    }
}

impl FromStr for QuietHours {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time = |text: &str| Time::strptime("%H:%M", text.trim().replace("24:00", "0:00")).ok();
        text.split_once(['-', '–'])
            .and_then(|(start, end)| time(start).zip(time(end)))
            .filter(|(start, end)| start != end)
            .map(|(start, end)| Self { start, end })
            .ok_or_else(|| format!("`{text}` is not a part of the day such as 22:00-07:00"))
    }
}

impl TryFrom<String> for QuietHours {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for QuietHours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (start, end) = (self.start.strftime("%H:%M"), self.end.strftime("%H:%M"));
        write!(f, "{start}-{end}")
    }
}
