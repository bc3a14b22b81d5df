//! The command line.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::exit;
use std::str::FromStr;
use std::time::Duration;

use lexopt::Arg::{Long, Short};
use lexopt::{Parser, ValueExt};

const USAGE: &str = "\
Usage: offlane-service [OPTIONS]

  --port PORT      Port on 127.0.0.1; 0 picks a free one [default: 3000]
  --config FILE    The pools' settings [default: pools.toml in the package]
  --data FOLDER    Where the database and files go [default: data/ in the package]
  --drain SECONDS  How long a shutdown waits for accepted work [default: 30]
  -h, --help       Print this text";

pub struct Args {
    pub port: u16,
    pub config: PathBuf,
    pub data: PathBuf,
    pub drain: Duration,
}

impl Args {
    pub fn parse_or_exit() -> Self {
        Self::parse().unwrap_or_else(|error| {
            eprintln!("error: {error}\n\n{USAGE}");
            exit(2)
        })
    }

    fn parse() -> Result<Self, lexopt::Error> {
        // So that `cargo run` works from any folder.
        let package = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut args = Self {
            port: 3000,
            config: package.join("pools.toml"),
            data: package.join("data"),
            drain: Duration::from_secs(30),
        };
        let mut parser = Parser::from_env();
        while let Some(arg) = parser.next()? {
            match arg {
                Long("port") => args.port = number(&mut parser, "--port")?,
                Long("config") => args.config = parser.value()?.into(),
                Long("data") => args.data = parser.value()?.into(),
                Long("drain") => args.drain = Duration::from_secs(number(&mut parser, "--drain")?),
                Short('h') | Long("help") => {
                    println!("{USAGE}");
                    exit(0)
                }
                _ => return Err(arg.unexpected()),
            }
        }
        Ok(args)
    }
}

fn number<T: FromStr<Err: Display>>(parser: &mut Parser, option: &str) -> Result<T, lexopt::Error> {
    let text = parser.value()?.string()?;
    text.parse().map_err(|error| format!("bad value {text:?} for {option}: {error}").into())
}
