//! Reads just enough Markdown for HEARTBEAT.md and STATE.md. It goes line by line, so that an edit
//! keeps every other byte.

/// Each line as a reader sees it: without its line end, HTML comments or a byte-order mark.
pub struct Line {
    pub text: String,
    /// Inside a fenced code block, or one of its fences.
    pub is_code: bool,
}

pub fn lines(text: &str) -> Vec<Line> {
    let mut fence: Option<String> = None;
    let mut in_comment = false;
    let read = |line: &str| {
        let line = line.trim_start_matches('\u{feff}').trim_end();
        let start = line.trim_start();
        let was_code = fence.is_some();
        match &fence {
            Some(open) if start.starts_with(open) => fence = None,
            None if !in_comment => fence = opening_fence(start),
            _ => {}
        }
        let is_code = was_code || fence.is_some();
        let text = if is_code {
            line.to_owned()
        } else {
            without_comments(line, &mut in_comment)
        };
        Line { text, is_code }
    };
    text.split_inclusive('\n').map(read).collect()
}

fn opening_fence(line: &str) -> Option<String> {
    let mark = line.chars().next().filter(|mark| "`~".contains(*mark))?;
    let rest = line.trim_start_matches(mark);
    let fence = &line[..line.len() - rest.len()];
    (fence.len() >= 3 && !rest.contains(mark)).then(|| fence.to_owned())
}

/// As in CommonMark, only a comment that starts its line can run on to the next.
fn without_comments(line: &str, in_comment: &mut bool) -> String {
    let (mut kept, mut rest) = (String::new(), line);
    if *in_comment {
        let Some((_, after)) = rest.split_once("-->") else {
            return kept;
        };
        (rest, *in_comment) = (after, false);
    }
    while let Some((at, _)) = rest
        .match_indices("<!--")
        .find(|(at, _)| !rest[..*at].ends_with('\\'))
    {
        let Some((_, after)) = rest[at..].split_once("-->") else {
            *in_comment = kept.is_empty() && rest[..at].trim().is_empty();
            break;
        };
        kept.push_str(&rest[..at]);
        rest = after;
    }
    if !*in_comment {
        kept.push_str(rest);
    }
    kept.trim_end().to_owned()
}

/// Whether the line at `index` is a heading: after `#`, or underlined.
pub fn is_heading(lines: &[Line], index: usize) -> bool {
    let line = &lines[index];
    let title = line.text.trim_start().trim_start_matches('#');
    let has_hashes = title.len() < line.text.trim_start().len();
    // These are not headings: `#12 is late`, an indented `#general`, and `# | Action`, which starts
    // a table.
    let is_tag =
        line.text.starts_with(char::is_whitespace) && title.starts_with(char::is_alphabetic);
    let is_hashed = has_hashes
        && !is_tag
        && !title.starts_with(|c: char| c.is_ascii_digit())
        && !title.trim_start().starts_with('|');
    let is_underlined = line.text.starts_with(char::is_alphabetic)
        && lines
            .get(index + 1)
            .is_some_and(|next| is_underline(&next.text));
    !line.is_code && (is_hashed || is_underlined)
}

fn is_underline(line: &str) -> bool {
    line.len() >= 3
        && (line.bytes().all(|byte| byte == b'=') || line.bytes().all(|byte| byte == b'-'))
}

/// The runs of letters and digits, in lower case.
pub fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}
