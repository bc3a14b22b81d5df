//! Runs the examples as programs.

mod support;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

use support::watchdog;

const EMPTY: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const MILLION_A: &str = "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0";

/// `cargo test --test examples` builds no examples. With this binary's features, asking for them
/// costs nothing after a plain `cargo test`.
static PROGRAMS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    macro_rules! enabled {
        ($($name:literal),*) => { [$(cfg!(feature = $name).then_some($name)),*] };
    }
    let features =
        enabled!("default", "tokio", "tracing", "fs", "tower", "metrics", "serde", "test-util");
    let build = Command::new(env!("CARGO"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["build", "--offline", "--message-format=json", "--no-default-features"])
        .args(["--example=checksum", "--example=policies"])
        .args(features.iter().flatten().map(|feature| format!("--features={feature}")))
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .output()
        .unwrap();
    assert!(build.status.success(), "{}", text(&build.stderr));
    let messages = serde_json::Deserializer::from_slice(&build.stdout).into_iter();
    let program = |message: serde_json::Value| message["executable"].as_str().map(PathBuf::from);
    messages.map(Result::unwrap).filter_map(program).collect()
});

/// Call it outside the watchdog, since it may have to compile.
fn example(name: &str) -> Command {
    Command::new(PROGRAMS.iter().find(|program| program.file_stem().unwrap() == name).unwrap())
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn directory_of(files: &[(&str, &str)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    for (name, content) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    directory
}

/// More than the pool's queue holds, and more output than a pipe does.
fn many_files() -> TempDir {
    let directory = TempDir::new().unwrap();
    for number in 0..1500 {
        fs::write(directory.path().join(format!("{number:0>100}")), "").unwrap();
    }
    directory
}

fn run(mut command: Command, check: impl FnOnce(Output) + Send + 'static) {
    watchdog(move || check(command.output().unwrap()));
}

fn checksum_in(directory: impl AsRef<Path>, arguments: &[&str]) -> Command {
    let mut command = example("checksum");
    command.current_dir(directory).args(arguments);
    command
}

#[test]
fn checksum_rejects_nothing_however_many_files() {
    let directory = many_files();
    run(checksum_in(&directory, &["."]), |output| {
        let stats = text(&output.stderr);
        assert!(output.status.success(), "{stats}");
        assert_eq!(text(&output.stdout).matches(EMPTY).count(), 1500);
        assert!(stats.starts_with("pool \"checksum\""), "{stats}");
        assert!(stats.contains(" 1500 submitted, 1500 completed\n"), "{stats}");
    });
}

#[test]
fn checksum_names_a_root_that_is_missing_or_no_directory() {
    let directory = directory_of(&[("file", "")]);
    for root in ["missing", "file"] {
        run(checksum_in(&directory, &[root]), move |output| {
            let message = text(&output.stderr);
            assert!(message.starts_with(&format!("checksum: cannot read directory {root:?}: ")));
            assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
        });
    }
}

#[test]
fn checksum_explains_its_usage() {
    run(checksum_in(".", &["--help"]), |output| {
        assert!(output.status.success() && output.stdout.starts_with(b"usage: checksum [DIR]"));
    });
    run(checksum_in(".", &["one", "two"]), |output| {
        assert_eq!(output.status.code(), Some(2));
        assert!(output.stderr.starts_with(b"usage: checksum [DIR]"));
    });
}

#[test]
fn checksum_stops_quietly_when_its_reader_leaves() {
    let directory = many_files();
    let mut command = checksum_in(&directory, &["."]);
    watchdog(move || {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let first = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(first.starts_with(EMPTY));
        assert_eq!((output.status.code(), text(&output.stderr).as_str()), (Some(141), ""));
    });
}

#[test]
fn checksum_prints_every_file_in_order_hidden_ones_too() {
    let large = "a".repeat(1_000_000);
    let directory = directory_of(&[("target/z", ""), ("large", &large), (".git/HEAD", "abc")]);
    run(checksum_in(&directory, &["."]), |output| {
        assert!(output.status.success());
        let expected = format!("{ABC}  ./.git/HEAD\n{MILLION_A}  ./large\n{EMPTY}  ./target/z\n");
        // Windows has backslashes in its paths, and so escapes them all.
        assert_eq!(text(&output.stdout).replace(r"\\", "/").replace('\\', ""), expected);
    });
}

#[cfg(target_os = "linux")]
mod on_linux {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn checksum_escapes_odd_names_as_sha256sum_does() {
        let directory = directory_of(&[("a b", ""), ("b\\c", ""), ("c\nd", ""), ("d\r", "")]);
        fs::write(directory.path().join(OsStr::from_bytes(b"e\xff")), "").unwrap();
        run(checksum_in(&directory, &["."]), |output| {
            let lines: [(&str, &[u8]); 5] =
                [("", b"a b"), ("\\", br"b\\c"), ("\\", br"c\nd"), ("\\", br"d\r"), ("", b"e\xff")];
            let lines = lines.map(|(mark, name)| {
                [mark.as_bytes(), EMPTY.as_bytes(), b"  ./", name, b"\n"].concat()
            });
            assert_eq!(output.stdout, lines.concat(), "{}", text(&output.stdout));
        });
    }

    #[test]
    fn checksum_follows_links_to_files_and_names_what_it_skips() {
        let directory = directory_of(&[("file", "abc")]);
        symlink("file", directory.path().join("link")).unwrap();
        symlink(".", directory.path().join("loop")).unwrap();
        let made = Command::new("mkfifo").arg(directory.path().join("pipe")).status().unwrap();
        assert!(made.success());
        run(checksum_in(&directory, &["."]), |output| {
            assert!(output.status.success());
            assert_eq!(text(&output.stdout), format!("{ABC}  ./file\n{ABC}  ./link\n"));
            let notices = "checksum: skipping \"./loop\": not a regular file\n\
                           checksum: skipping \"./pipe\": not a regular file\n";
            assert!(text(&output.stderr).starts_with(notices), "{}", text(&output.stderr));
        });
    }

    /// Permissions would not stop root. A link to nothing, or a path that is too long, stops anyone.
    #[test]
    fn checksum_names_unreadable_files_goes_on_and_fails() {
        let name = "x".repeat(250);
        let directory = directory_of(&[("sound", "abc"), (&name, "abc")]);
        symlink("nowhere", directory.path().join("dangling")).unwrap();
        let root = "./".repeat(2000);
        run(checksum_in(&directory, &[&root]), move |output| {
            let messages = text(&output.stderr).replace(&root, "");
            assert_eq!(output.status.code(), Some(1));
            assert_eq!(text(&output.stdout), format!("{ABC}  {root}sound\n"));
            assert!(messages.contains("cannot read \"dangling\": No such file"), "{messages}");
            assert!(messages.contains(&format!("cannot read {name:?}: ")), "{messages}");
            assert!(messages.ends_with("checksum: 2 of the entries could not be read\n"));
        });
    }
}

#[test]
fn policies_shows_what_each_policy_does_with_the_overflow() {
    let load = "1 of 1 threads busy, 2 of 2 jobs queued";
    let full = &*format!("QueueFull: pool \"demo\" is full: {load}");
    let discarded = &*format!("Discarded: pool \"demo\" is full and discarded the job: {load}");
    let evicted =
        &*format!("Evicted: pool \"demo\" is full and evicted the job for a newer one: {load}");
    let ran = "ran on demo-0";
    let sections = [
        ("Abort", ran, full),
        ("CallerRuns", ran, "ran on main"),
        ("Discard", ran, discarded),
        ("DiscardOldest", evicted, ran),
        ("Custom: spill to a backup pool", ran, "ran on backup-0"),
    ];
    let expected = sections.map(|(title, queued, extra)| {
        format!(
            "{title}\n  job 1: {ran}\n  job 2: {queued}\n  job 3: {queued}\n  job 4: {extra}\n  job 5: {extra}\n"
        )
    });
    run(example("policies"), move |output| {
        assert!(output.status.success());
        assert_eq!(text(&output.stdout), expected.concat());
    });
}
