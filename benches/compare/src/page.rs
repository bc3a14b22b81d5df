//! The benchmark's page in the docs. A section's figures stand between `<!-- name -->` and
//! `<!-- /name -->`, and everything else on the page is left alone.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub fn chart_path(file: &str) -> PathBuf {
    docs().join("charts").join(file)
}

/// Fails if the page has no place for the section, before any time is spent on measuring it.
pub fn check(section: &str) -> Result<()> {
    replace(&read()?, section, "").map(drop)
}

pub fn write(section: &str, figures: &str) -> Result<()> {
    let page = replace(&read()?, section, figures)?;
    fs::write(path(), page).with_context(|| format!("writing {}", path().display()))
}

fn docs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs")
}

fn path() -> PathBuf {
    docs().join("benchmarks.md")
}

fn read() -> Result<String> {
    fs::read_to_string(path()).with_context(|| format!("reading {}", path().display()))
}

fn replace(page: &str, section: &str, figures: &str) -> Result<String> {
    let (open, close) = (format!("<!-- {section} -->\n"), format!("<!-- /{section} -->"));
    let missing = |marker: &str| format!("docs/benchmarks.md has no line {}", marker.trim_end());
    let (before, rest) = page.split_once(&open).with_context(|| missing(&open))?;
    let (_, after) = rest.split_once(&close).with_context(|| missing(&close))?;
    let figures: String = figures.trim().lines().map(|line| unpadded(line) + "\n").collect();
    Ok([before, &open, &figures, &close, after].concat())
}

/// Without a table's padding, one wider figure does not change every line of a diff.
fn unpadded(line: &str) -> String {
    if !line.starts_with('|') {
        return line.to_owned();
    }
    let cells: Vec<&str> = line.trim_matches('|').split('|').map(str::trim).collect();
    if cells.iter().all(|cell| cell.starts_with("---")) {
        return "|---".repeat(cells.len()) + "|";
    }
    format!("| {} |", cells.join(" | "))
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;
    use crate::names::name;
    use crate::section::Section;

    const PAGE: &str = "A\n<!-- a -->\nold\n<!-- /a -->\nB\n<!-- b -->\nkept\n<!-- /b -->\n";

    #[test]
    fn only_the_named_section_changes() {
        let page = replace(PAGE, "a", "| x   | y |\n| --- | --- |\n").unwrap();
        assert_eq!(page, PAGE.replace("old", "| x | y |\n|---|---|"));
    }

    #[test]
    fn a_missing_marker_is_named() {
        let error = replace("<!-- a -->\n", "a", "new").unwrap_err();
        assert_eq!(error.to_string(), "docs/benchmarks.md has no line <!-- /a -->");
    }

    #[test]
    fn the_page_has_a_place_for_every_published_section() {
        for &section in Section::value_variants().iter().filter(|it| it.is_published()) {
            check(&name(section)).unwrap();
        }
    }
}
