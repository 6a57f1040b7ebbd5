//! Sizes and tables as Hadoop prints them.

/// `bytes` in full, or if `human` with a binary prefix: `1023`, `1 K`, `1.5 M`.
pub fn size(bytes: u64, human: bool) -> String {
    if !human || bytes < 1024 {
        return bytes.to_string();
    }
    let mut power = bytes.ilog2() / 10;
    let prefix = |power: u32| char::from(b" KMGTPE"[power as usize]);
    if bytes.trailing_zeros() >= 10 * power {
        return format!("{} {}", bytes >> (10 * power), prefix(power));
    }
    // Java rounds halves up, where Rust's formatting rounds them to even.
    let tenths = |power: u32| (u128::from(bytes) * 10 + (1 << (10 * power - 1))) >> (10 * power);
    if tenths(power) >= 10240 {
        power += 1;
    }
    format!("{}.{} {}", tenths(power) / 10, tenths(power) % 10, prefix(power))
}

/// The lines of a table whose columns are two spaces apart. Those in `right` are aligned to the right.
pub fn table<'a, const N: usize>(rows: &'a [[String; N]], right: &'a [usize]) -> impl Iterator<Item = String> + 'a {
    let widths: [usize; N] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    rows.iter().map(move |row| {
        let cells = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| match column {
            _ if right.contains(&column) => format!("{cell:>width$}"),
            _ if column == N - 1 => cell.clone(),
            _ => format!("{cell:width$}"),
        });
        cells.collect::<Vec<_>>().join("  ")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_round_as_hadoop_does() {
        let sizes = [1023, 1024, 1025, 1280, (1 << 20) - 1, 3 << 30, u64::MAX].map(|bytes| size(bytes, true));
        assert_eq!(sizes, ["1023", "1 K", "1.0 K", "1.3 K", "1.0 M", "3 G", "16.0 E"]);
    }
}
