wit_bindgen::generate!({ path: "build/world.wit" });

struct Tool;
export!(Tool);

impl Guest for Tool {
    fn csv_summary(path: String, delimiter: Option<char>) -> Result<Vec<Column>, String> {
        let delimiter = delimiter.unwrap_or(',');
        if !delimiter.is_ascii() {
            return Err("the delimiter must be an ASCII character".into());
        }
        summarise(&path, delimiter as u8).map_err(|error| format!("{path}: {error}"))
    }
}

fn summarise(path: &str, delimiter: u8) -> csv::Result<Vec<Column>> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .trim(csv::Trim::All)
        .from_path(path)?;
    let new_column = |name: &str| Column {
        name: name.into(),
        filled: 0,
        empty: 0,
        numbers: None,
    };
    let mut columns: Vec<Column> = reader.headers()?.iter().map(new_column).collect();
    for row in reader.records() {
        for (column, cell) in columns.iter_mut().zip(&row?) {
            count(column, cell);
        }
    }
    Ok(columns)
}

fn count(column: &mut Column, cell: &str) {
    if cell.is_empty() {
        column.empty += 1;
        return;
    }
    column.filled += 1;
    let number = cell.parse().ok().filter(|number: &f64| number.is_finite());
    column.numbers = match (number, column.numbers) {
        (Some(number), None) if column.filled == 1 => Some(Numbers {
            min: number,
            max: number,
            mean: number,
        }),
        (Some(number), Some(Numbers { min, max, mean })) => Some(Numbers {
            min: min.min(number),
            max: max.max(number),
            mean: mean + (number - mean) / column.filled as f64,
        }),
        _ => None,
    };
}
