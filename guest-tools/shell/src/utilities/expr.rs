//! `expr`. bashkit's own stops after one operator, and says nothing.

use std::iter::Peekable;
use std::vec::IntoIter;

use bashkit::clap::{self, Parser};
use bashkit::{Result, async_trait};
use bigdecimal::Zero;
use bigdecimal::num_bigint::BigInt;

use super::{Context, Utility, failure};

/// From the loosest binding to the tightest.
const OPERATORS: [&[&str]; 6] = [
    &["|"],
    &["&"],
    &["<", "<=", "=", "==", "!=", ">=", ">"],
    &["+", "-"],
    &["*", "/", "%"],
    &[":"],
];

#[derive(Parser)]
pub struct Expr {
    words: Vec<String>,
}

type Words = Peekable<IntoIter<String>>;

#[async_trait]
impl Utility for Expr {
    const FAILURE: i32 = 2;

    fn modernise(arguments: &mut Vec<String>) {
        if arguments.first().is_none_or(|first| first != "--") {
            arguments.insert(0, "--".into());
        }
    }

    async fn run(self, context: &Context<'_>) -> Result<i32> {
        let mut words = self.words.into_iter().peekable();
        let value = expression(&mut words, 0)?;
        if let Some(word) = words.next() {
            return Err(failure(format!(
                "syntax error: unexpected argument '{word}'"
            )));
        }
        context.print(format!("{value}\n")).await?;
        Ok(i32::from(is_null(&value)))
    }
}

fn expression(words: &mut Words, level: usize) -> Result<String> {
    let Some(operators) = OPERATORS.get(level) else {
        return operand(words);
    };
    let mut left = expression(words, level + 1)?;
    while let Some(operator) = words.next_if(|word| operators.contains(&word.as_str())) {
        left = apply(&operator, left, expression(words, level + 1)?)?;
    }
    Ok(left)
}

fn operand(words: &mut Words) -> Result<String> {
    let missing = || failure("syntax error: missing argument");
    let word = words.next().ok_or_else(missing)?;
    Ok(match word.as_str() {
        "+" => words.next().ok_or_else(missing)?,
        "(" => {
            let value = expression(words, 0)?;
            words
                .next_if_eq(")")
                .ok_or_else(|| failure("syntax error: expecting ')'"))?;
            value
        }
        "length" => operand(words)?.chars().count().to_string(),
        "match" => apply(":", operand(words)?, operand(words)?)?,
        "index" => {
            let (text, wanted) = (operand(words)?, operand(words)?);
            text.chars()
                .position(|c| wanted.contains(c))
                .map_or(0, |at| at + 1)
                .to_string()
        }
        "substr" => match (
            operand(words)?,
            operand(words)?.parse::<usize>(),
            operand(words)?.parse(),
        ) {
            (text, Ok(start @ 1..), Ok(length)) => {
                text.chars().skip(start - 1).take(length).collect()
            }
            _ => String::new(),
        },
        _ => word,
    })
}

fn apply(operator: &str, left: String, right: String) -> Result<String> {
    let numbers = integer(&left).zip(integer(&right));
    let order = numbers
        .as_ref()
        .map_or_else(|| left.cmp(&right), |(left, right)| left.cmp(right));
    let truth = |is_true: bool| u8::from(is_true).to_string();
    Ok(match (operator, numbers) {
        ("|", _) => [left, right]
            .into_iter()
            .find(|value| !is_null(value))
            .unwrap_or_else(|| truth(false)),
        ("&", _) if is_null(&left) || is_null(&right) => truth(false),
        ("&", _) => left,
        ("<", _) => truth(order.is_lt()),
        ("<=", _) => truth(order.is_le()),
        ("=" | "==", _) => truth(order.is_eq()),
        ("!=", _) => truth(order.is_ne()),
        (">=", _) => truth(order.is_ge()),
        (">", _) => truth(order.is_gt()),
        (":", _) => matched(&left, &right)?,
        (_, None) => return Err(failure("non-integer argument")),
        ("+", Some((left, right))) => (left + right).to_string(),
        ("-", Some((left, right))) => (left - right).to_string(),
        ("*", Some((left, right))) => (left * right).to_string(),
        (_, Some((_, right))) if right.is_zero() => return Err(failure("division by zero")),
        ("/", Some((left, right))) => (left / right).to_string(),
        (_, Some((left, right))) => (left % right).to_string(),
    })
}

/// The first group of a basic regular expression, or else the length of its match.
fn matched(text: &str, basic: &str) -> Result<String> {
    // In a basic expression these are plain, and a backslash gives them their meaning.
    const SWAPPED: &str = "(){}|+?";
    let (mut pattern, mut chars) = (String::new(), basic.chars());
    while let Some(c) = chars.next() {
        match (c, (c == '\\').then(|| chars.next()).flatten()) {
            (_, Some(special)) if SWAPPED.contains(special) => pattern.push(special),
            (_, Some(escaped)) => pattern.extend(['\\', escaped]),
            (plain, None) if SWAPPED.contains(plain) => pattern.extend(['\\', plain]),
            (other, None) => pattern.push(other),
        }
    }
    let pattern = regex::Regex::new(&format!("(?s)^(?:{pattern})")).map_err(failure)?;
    let part = |group| {
        pattern
            .captures(text)
            .and_then(|found| found.get(group))
            .map_or("", |part| part.as_str())
    };
    Ok(if pattern.captures_len() > 1 {
        part(1).into()
    } else {
        part(0).chars().count().to_string()
    })
}

fn integer(text: &str) -> Option<BigInt> {
    text.parse().ok().filter(|_| !text.contains(['+', '_']))
}

fn is_null(value: &str) -> bool {
    value.is_empty() || integer(value).is_some_and(|number| number.is_zero())
}
