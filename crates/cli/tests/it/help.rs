//! `--help`, and whether the commands that it and the guides show are ones that the binary takes.

use crate::shell::{Shell, assert_mentions};

/// Each `sastrugi` command of a shell script must get past the parser. None runs: a missing config file stops it.
pub(crate) fn assert_commands_parse(script: &str) -> usize {
    let (shell, mut count) = (Shell::new(), 0);
    for line in script.replace("\\\n", " ").lines().filter(|line| line.contains("sastrugi ")) {
        let words = shlex::split(line).unwrap_or_else(|| panic!("a quote is left open: {line}"));
        let commands = words.split(|word| ["|", ">", "<", "&", "&&"].contains(&word.as_str()));
        for command in commands.filter(|command| command.first().is_some_and(|name| name == "sastrugi")) {
            let mut arguments = command[1..].to_vec();
            arguments.iter_mut().filter(|word| word.starts_with('$')).for_each(|variable| *variable = "1".to_owned());
            // With a catalog's address, the config file would not be read.
            if let Some(at) = arguments.iter().position(|word| word == "--catalog") {
                arguments.drain(at..at + 2);
            }
            if !cfg!(feature = "sql") && arguments.iter().any(|word| word == "coordinator" || word == "worker") {
                continue;
            }
            let output = shell.command("").args(&arguments).env("SASTRUGI_CONFIG", "missing.toml").output().unwrap();
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success() || said.contains("cannot read missing.toml"), "{line}\n{said}");
            count += 1;
        }
    }
    count
}

#[test]
fn every_command_has_examples_that_parse() {
    let (shell, mut pending, mut seen) = (Shell::new(), vec![String::new()], Vec::new());
    while let Some(command) = pending.pop() {
        let help = shell.ok(&format!("help {command}"));
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
        pending.extend(names.map(|name| format!("{command} {name}")));
        if command == " sql" && !cfg!(feature = "sql") {
            continue;
        }
        assert_mentions(&help, &["Examples:\n  sastrugi "]);
        let examples = help.split("Examples:\n").nth(1).unwrap().split("\n\n").next().unwrap().to_owned();
        if !seen.contains(&examples) {
            assert!(assert_commands_parse(&examples) > 0, "{command}");
            seen.push(examples);
        }
    }
    assert!(seen.len() > 35, "{}", seen.len());
}
