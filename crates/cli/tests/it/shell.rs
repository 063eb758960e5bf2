//! A scratch folder to run the binary in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

pub(crate) const ORDERS: &str = "\
id,customer,placed_at,total
1,007,2024-01-31T10:00:00,80.5
2,012,2024-02-01T11:30:00,250.0
3,,2024-02-29T23:59:59,101.25
";

pub(crate) struct Shell(TempDir);

pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

impl Shell {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `shop.orders`, in two monthly partitions.
    pub(crate) fn with_orders() -> Self {
        let shell = Self::new();
        shell.write("orders.csv", ORDERS);
        shell.ok("append shop.orders orders.csv --create --partition-by month(placed_at)");
        shell
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// Every file below a folder, sorted.
    pub(crate) fn files(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.0.path().join(folder)).into_iter().flatten().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> =
            entries.flat_map(|path| if path.is_dir() { self.files(path) } else { vec![path] }).collect();
        files.sort();
        files
    }

    /// Arguments are separated by spaces, except between backticks.
    pub(crate) fn command(&self, line: &str) -> Command {
        let parts = line.split('`').enumerate();
        let words =
            parts.flat_map(|(at, part)| if at % 2 == 0 { part.split_whitespace().collect() } else { vec![part] });
        let mut command = self.program(env!("CARGO_BIN_EXE_sastrugi"));
        command.args(words);
        command
    }

    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0);
        // No catalog, config file or cloud credential of whoever runs the tests may reach them.
        for (name, _) in std::env::vars_os() {
            let prefixes = ["SASTRUGI_", "AWS_", "AZURE_", "GOOGLE_", "SNOWFLAKE_", "RUST_LOG"];
            if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.env("HOME", self.0.path()).env("XDG_CONFIG_HOME", self.0.path()).env_remove("XDG_STATE_HOME");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn run(&self, line: &str) -> Run {
        let output = self.command(line).output().unwrap();
        Run { code: output.status.code(), stdout: output.stdout, stderr: String::from_utf8(output.stderr).unwrap() }
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        let run = self.run(line);
        assert_eq!(run.code, Some(0), "{line}: {}", run.stderr);
        String::from_utf8(run.stdout).unwrap()
    }

    #[track_caller]
    pub(crate) fn fails(&self, line: &str, code: i32, parts: &[&str]) {
        let run = self.run(line);
        assert_eq!(run.code, Some(code), "{line}: {}", run.stderr);
        assert_mentions(&run.stderr, parts);
    }
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

pub(crate) fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_unstable();
    lines
}
