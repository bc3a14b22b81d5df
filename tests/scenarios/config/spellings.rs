//! Values as people type them.

use offlane::PoolConfig;
use proptest::prelude::*;

use super::config;

#[test]
fn the_usual_spellings_mean_what_the_clean_one_does() {
    // A key, the value as the config writes it, and other spellings.
    let cases: &[(&str, &str, &[&str])] = &[
        ("spin", "false", &["'false'", "'False'", "' NO '", "'off'", "'0'", "0", "'disabled'"]),
        ("allow_core_timeout", "true", &["'TRUE'", "'yes'", "'On'", "1", "'1'"]),
        ("max_threads", "8", &["'8'", "' 8\t'", "'+8'", "'08'", "8.0", "'8.0'"]),
        ("queue_capacity", "10000", &["'10_000'", "'10,000'", "'10 000'", "'10\u{a0}000'", "1e4"]),
        ("max_waiters", "'unbounded'", &["'Unbounded'", "'UNLIMITED'", "'infinite'", "inf"]),
        ("stack_size", "8388608", &["'8388608'", "'8 MiB'", "'8mib'", "'8Mi'", "'8192 KiB'"]),
        ("stack_size", "1500000", &["'1.5 MB'", "'1500kb'", "'1,500,000'", "'1500000 bytes'"]),
        ("max_bytes", "268435456", &["'256 MiB'", "'256Mi'", "'0.25 GiB'", "'268,435,456'"]),
        ("max_bytes", "'unbounded'", &["'Unlimited'", "inf"]),
        ("weight", "3", &["'3'", "3.0"]),
        ("auto_shed", "true", &["'on'", "'Yes'"]),
        ("growth", "'queue_first'", &["'queue-first'", "'QueueFirst'", "'QUEUE_FIRST'"]),
        ("rejection_policy", "'caller_runs'", &["'Caller runs'", "'CallerRunsPolicy'"]),
        ("rejection_policy", "'discard'", &["'Discard'", "'DISCARD_POLICY'"]),
        ("keep_alive", "'1m 30s'", &["'90S'", "' 90 Seconds '", "'1.5 MIN'", "'1m, 30s'"]),
        ("keep_alive", "'1m 30s'", &["'1M 30S'", "'PT1M30S'", "'pt90s'", "'90_000ms'"]),
        ("keep_alive", "'5m'", &["'PT5M'", "'5 Minutes'"]),
        ("keep_alive", "'500ms'", &["'.5s'", "'500MS'", "'500 milliseconds'", "'500 msecs'"]),
        ("keep_alive", "'5us'", &["'5\u{b5}s'", "'5\u{3bc}s'", "'5 microseconds'"]),
        ("keep_alive", "'0s'", &["0", "'0'", "0.0"]),
        ("keep_alive", "'never'", &["'Never'", "'forever'", "'unbounded'"]),
        ("shed_load", "'never'", &["'off'", "false", "'None'", "'disabled'"]),
        ("keep_delayed_at_shutdown", "'unbounded'", &["'never'", "'forever'"]),
        ("keep_alive", "'1day'", &["'P1D'", "'p1d'", "'PT24H'", "'1 Day'"]),
        ("keep_alive", "'1day 2h 3m'", &["'P1DT2H3M'"]),
        ("keep_alive", "'1h 30m'", &["'1H30M'", "'1h30m'", "'PT1H30M'"]),
        ("keep_alive", "'10s'", &["'10 000 ms'"]),
        ("keep_alive", "'5months'", &["'5 Months'"]),
    ];
    for (key, clean, others) in cases {
        let expected: toml::Table = format!("{key} = {clean}").parse().unwrap();
        for value in others.iter().chain([clean]) {
            let read = config(&format!("{key} = {value}"));
            assert_eq!(toml::Table::try_from(read).unwrap(), expected, "{value}");
        }
    }
}

#[test]
fn what_could_mean_two_things_or_nothing_is_refused_with_the_cause() {
    let cases = [
        ("keep_alive = '18446744073709551615s 1000ms'", "too large"),
        ("keep_alive = '99999999999999999999s'", "too large"),
        ("keep_alive = '1,500s'", "comma could mark thousands or decimals"),
        ("keep_alive = '1M 2D'", "M could be minutes or months"),
        ("keep_alive = '5M'", "M could be minutes or months"),
        ("keep_alive = '1h30M'", "M could be minutes or months"),
        ("keep_alive = '1.5M'", "M could be minutes or months"),
        ("shed_load = '1M 30s'", "M could be minutes or months"),
        ("keep_alive = 'P5M'", "M could be minutes or months"),
        ("keep_alive = '1 5s'", "space could stand for a dot or for a missing unit"),
        ("keep_alive = '1.2 5s'", "space could stand for a dot or for a missing unit"),
        ("keep_alive = 'P'", "with its unit"),
        ("keep_alive = 'off'", "zero or no limit"),
        ("keep_alive = '1m 30'", "with its unit"),
        ("keep_alive = '-5s'", "with its unit"),
        ("keep_alive = 'ms'", "with its unit"),
        ("keep_alive = 'PT'", "with its unit"),
        ("keep_alive = 1.5", "with its unit"),
        ("keep_alive = 00:01:30", "with its unit"),
        ("keep_alive = ''", "with its unit"),
        ("shed_load = true", "with its unit"),
        ("keep_delayed_at_shutdown = false", "zero or no limit"),
        ("queue_capacity = 'none'", "zero or no limit"),
        ("queue_capacity = '1.000'", "dot could mark thousands or decimals"),
        ("queue_capacity = '1,5'", "a whole number"),
        ("queue_capacity = '18446744073709551616'", "too large"),
        ("queue_capacity = -inf", "a whole number"),
        ("queue_capacity = nan", "a whole number"),
        ("queue_capacity = ''", "a whole number"),
        ("queue_capacity = [8]", "a whole number"),
        ("stack_size = '8m'", "binary or decimal"),
        ("stack_size = '1,5 MB'", "comma could mark"),
        ("stack_size = '99 EiB'", "too large"),
        ("stack_size = 2.5", "8 MiB"),
        ("stack_size = 'unbounded'", "8 MiB"),
        ("max_bytes = '256M'", "binary or decimal"),
        ("max_bytes = 'off'", "zero or no limit"),
        ("max_bytes = -1", "256 MiB"),
        ("weight = 'unbounded'", "from 1 up"),
        ("weight = 4294967296", "too large"),
        ("max_running_per_key = 'none'", "zero or no limit"),
        ("spin = -1", "a boolean"),
        ("max_bytes = '1 5 MB'", "256 MiB"),
    ];
    for (line, cause) in cases {
        let error = toml::from_str::<PoolConfig>(line).expect_err(line);
        let key = line.split(' ').next().unwrap();
        assert!(error.message().contains(cause), "{error}");
        assert!(error.message().contains(&format!("`{key}`")), "{error}");
    }
}

fn read(key: &str, text: &str) -> Option<PoolConfig> {
    serde_json::from_value(serde_json::json!({ key: text })).ok()
}

proptest! {
    #[test]
    fn a_duration_with_one_meaning_is_read_as_humantime_reads_it(
        text in " ?([0-9]{1,4}( [0-9]{3}|\\.[0-9])? ?(ns|us|µs|ms|s|sec|m|min|h|d|w|months|y) ?){1,4}",
    ) {
        if let Ok(span) = humantime::parse_duration(&text) {
            let written = serde_json::to_value(read("keep_alive", &text).unwrap()).unwrap();
            prop_assert_eq!(&written["keep_alive"], &humantime::format_duration(span).to_string());
        }
    }

    #[test]
    fn any_duration_that_was_ever_written_is_read_back(seconds: u64, shift in 0..64_u32, nanos in 0..1_000_000_000_u32) {
        let span = std::time::Duration::new(seconds >> shift, nanos);
        let text = humantime::format_duration(span).to_string();
        let written = serde_json::to_value(read("keep_alive", &text).unwrap()).unwrap();
        prop_assert_eq!(&written["keep_alive"], &text);
    }

    #[test]
    fn any_text_is_refused_or_survives_a_round_trip(
        text in "(18446744073709551615|1000|[0-9]|[.,_ +-]|PT|ms|s|M|y|MiB|EB|é|µ){0,6}",
    ) {
        for parsed in ["keep_alive", "stack_size", "max_threads", "max_bytes", "weight"].iter().filter_map(|key| read(key, &text)) {
            prop_assert_eq!(config(&toml::to_string(&parsed).unwrap()), parsed);
        }
    }
}
