//! `bc`'s arithmetic, in exact decimals. bashkit's own uses floats, and rounds where bc cuts.

use std::collections::HashMap;
use std::iter::Peekable;
use std::vec::IntoIter;

use bashkit::clap::{self, Parser};
use bashkit::{Result, async_trait};
use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, FromPrimitive, One, RoundingMode, Signed, ToPrimitive, Zero};

use super::{Context, Utility, failure};

/// From the loosest binding to the tightest.
const OPERATORS: [&[&str]; 6] = [
    &["||"],
    &["&&"],
    &["<", "<=", "==", "!=", ">=", ">"],
    &["+", "-"],
    &["*", "/", "%"],
    &["^"],
];
const TOKEN: &str =
    r"(?s)/\*.*?\*/|#[^\n]*|[0-9.]+|[a-z][a-z0-9_]*|[<>=!]=|&&|\|\||\+\+|--|[^ \t\r]";
const MOST_DIGITS: i64 = 100_000;
/// The functions of -l are worked out in floats.
const LIBRARY_DIGITS: u64 = 15;

#[derive(Parser)]
#[command(args_override_self = true)]
pub struct Bc {
    #[arg(short = 'l', long)]
    mathlib: bool,
    #[arg(short, long)]
    quiet: bool,
    #[arg(default_value = "-")]
    file: String,
}

struct Calculator {
    tokens: Peekable<IntoIter<String>>,
    variables: HashMap<String, BigDecimal>,
    used_floats: bool,
}

#[async_trait]
impl Utility for Bc {
    async fn run(self, context: &Context<'_>) -> Result<i32> {
        let program = context.open(&self.file).await?.all().await?;
        let program = String::from_utf8_lossy(&program);
        let pattern = regex::Regex::new(TOKEN).map_err(failure)?;
        let tokens = pattern
            .find_iter(&program)
            .map(|token| token.as_str().to_owned());
        let tokens: Vec<String> = tokens
            .filter(|token| !token.starts_with('#') && !token.starts_with("/*"))
            .collect();
        let mut calculator = Calculator {
            tokens: tokens.into_iter().peekable(),
            variables: [
                ("scale".into(), if self.mathlib { 20 } else { 0 }.into()),
                ("obase".into(), 10.into()),
            ]
            .into(),
            used_floats: false,
        };
        while calculator
            .tokens
            .peek()
            .is_some_and(|token| token != "quit")
        {
            context.print(calculator.statement()?).await?;
        }
        if calculator.used_floats {
            context
                .warn(format!(
                    "s, c, a, l and e are exact to about {LIBRARY_DIGITS} digits here"
                ))
                .await?;
        }
        Ok(0)
    }
}

impl Calculator {
    /// Gives what it prints.
    fn statement(&mut self) -> Result<String> {
        let is_end = |token: &String| token == ";" || token == "\n";
        if self.tokens.next_if(is_end).is_some() {
            return Ok(String::new());
        }
        let name = self.tokens.peek().cloned().unwrap_or_default();
        let value = self.expression(0)?;
        let printed = if name != "ibase" && is_name(&name) && self.tokens.next_if_eq("=").is_some()
        {
            let value = self.expression(0)?;
            self.variables.insert(name, value);
            String::new()
        } else {
            self.show(&value)? + "\n"
        };
        self.tokens
            .next()
            .filter(|token| !is_end(token))
            .map_or(Ok(printed), |token| Err(unexpected(&token)))
    }

    fn expression(&mut self, level: usize) -> Result<BigDecimal> {
        let Some(operators) = OPERATORS.get(level) else {
            return self.operand();
        };
        let mut left = self.expression(level + 1)?;
        while let Some(operator) = self
            .tokens
            .next_if(|token| operators.contains(&token.as_str()))
        {
            let right = self.expression(level + usize::from(operator != "^"))?;
            left = self.apply(&operator, &left, &right)?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<BigDecimal> {
        let token = self.tokens.next().unwrap_or_default();
        match token.as_str() {
            "-" => Ok(-self.operand()?),
            "(" => {
                let value = self.expression(0)?;
                self.tokens
                    .next_if_eq(")")
                    .map(|_| value)
                    .ok_or_else(|| failure("syntax error: expected ')'"))
            }
            name if is_name(name) && self.tokens.peek().is_some_and(|next| next == "(") => {
                self.call(name)
            }
            name if is_name(name) => Ok(self.variables.get(name).cloned().unwrap_or_default()),
            number => number.parse().map_err(|_| unexpected(number)),
        }
    }

    fn call(&mut self, name: &str) -> Result<BigDecimal> {
        let function = match name {
            "sqrt" => None,
            "s" => Some(f64::sin as fn(f64) -> f64),
            "c" => Some(f64::cos as _),
            "a" => Some(f64::atan as _),
            "l" => Some(f64::ln as _),
            "e" => Some(f64::exp as _),
            _ => return Err(unexpected(name)),
        };
        let (value, scale) = (self.operand()?, self.scale()?);
        let undefined = || failure(format!("{name}({value}) is not defined"));
        let Some(function) = function else {
            let scale = scale.max(digits(&value));
            let whole = Some(integer(&value, 2 * scale))
                .filter(|whole| !whole.is_negative())
                .ok_or_else(undefined)?;
            return Ok(BigDecimal::new(whole.sqrt(), scale));
        };
        self.used_floats = true;
        let result = value
            .to_f64()
            .map(function)
            .and_then(BigDecimal::from_f64)
            .ok_or_else(undefined)?;
        Ok(cut(result.with_prec(LIBRARY_DIGITS + 1), scale))
    }

    fn apply(&self, operator: &str, left: &BigDecimal, right: &BigDecimal) -> Result<BigDecimal> {
        let (scale, most) = (self.scale()?, digits(left).max(digits(right)));
        let truth = |is_true: bool| u8::from(is_true).into();
        Ok(match operator {
            "+" => cut(left + right, most),
            "-" => cut(left - right, most),
            "*" => cut(
                left * right,
                (digits(left) + digits(right)).min(scale.max(most)),
            ),
            "/" | "%" if right.is_zero() => return Err(failure("divide by zero")),
            "/" => BigDecimal::new(integer(left, scale + most) / integer(right, most), scale),
            "%" => cut(
                left - self.apply("/", left, right)? * right,
                digits(left).max(scale + digits(right)),
            ),
            "^" => {
                let power = right
                    .to_i32()
                    .filter(|power| right.is_integer() && i64::from(*power).abs() <= MOST_DIGITS);
                let power = power.ok_or_else(|| {
                    failure(format!(
                        "an exponent must be a whole number up to {MOST_DIGITS}"
                    ))
                })?;
                let times = power.unsigned_abs();
                let exact = BigDecimal::new(
                    integer(left, digits(left)).pow(times),
                    digits(left) * i64::from(times),
                );
                match power {
                    ..0 => self.apply("/", &One::one(), &exact)?,
                    _ => cut(exact.clone(), digits(&exact).min(scale.max(digits(left)))),
                }
            }
            "<" => truth(left < right),
            "<=" => truth(left <= right),
            "==" => truth(left == right),
            "!=" => truth(left != right),
            ">=" => truth(left >= right),
            ">" => truth(left > right),
            "&&" => truth(!left.is_zero() && !right.is_zero()),
            _ => truth(!left.is_zero() || !right.is_zero()),
        })
    }

    fn scale(&self) -> Result<i64> {
        let scale = self.variables["scale"]
            .to_i64()
            .filter(|scale| (0..=MOST_DIGITS).contains(scale));
        scale.ok_or_else(|| failure(format!("scale must be from 0 to {MOST_DIGITS}")))
    }

    fn show(&self, value: &BigDecimal) -> Result<String> {
        match self.variables["obase"].to_u32() {
            _ if value.is_zero() => Ok("0".into()),
            Some(10) if value.abs() < BigDecimal::one() => {
                Ok(value.to_plain_string().replacen("0.", ".", 1))
            }
            Some(10) => Ok(value.to_plain_string()),
            Some(base @ 2..=16) if value.is_integer() => {
                Ok(integer(value, 0).to_str_radix(base).to_uppercase())
            }
            _ => Err(failure(
                "obase works only from 2 to 16, and on whole numbers",
            )),
        }
    }
}

fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_lowercase())
}

fn digits(value: &BigDecimal) -> i64 {
    value.fractional_digit_count().max(0)
}

fn cut(value: BigDecimal, scale: i64) -> BigDecimal {
    value.with_scale_round(scale, RoundingMode::Down)
}

/// The value with its point moved `places` to the right, and the rest cut off.
fn integer(value: &BigDecimal, places: i64) -> BigInt {
    cut(value.clone(), places).into_bigint_and_scale().0
}

fn unexpected(token: &str) -> bashkit::Error {
    failure(format!(
        "syntax error at {token:?}. Only arithmetic and variables are supported; for more, use python"
    ))
}
