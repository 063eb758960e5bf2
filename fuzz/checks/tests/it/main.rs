//! The fuzz targets without a fuzzer, so that they keep working.

#![allow(clippy::unwrap_used)]

use std::path::Path;

use sastrugi_fuzz_checks::TARGETS;

#[test]
fn every_seed_is_taken_by_its_parser_and_passes_its_checks() {
    for target in TARGETS {
        for (number, seed) in (target.seeds)().iter().enumerate() {
            assert!((target.check)(seed).is_some(), "seed {number} of {} is refused", target.name);
        }
    }
}

#[test]
fn seeds_that_are_cut_or_have_a_bit_flipped_pass_the_checks() {
    for target in TARGETS {
        for seed in (target.seeds)() {
            for at in (0..seed.len()).step_by(seed.len() / 24 + 1) {
                let mut flipped = seed.clone();
                flipped[at] ^= 1 << (at % 8);
                target.run(&flipped);
                target.run(&seed[..at]);
            }
        }
    }
}

#[test]
fn every_target_has_a_binary() {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let read = |path: &str| std::fs::read_to_string(project.join(path)).unwrap();
    assert_eq!(read("Cargo.toml").matches("[[bin]]").count(), TARGETS.len());
    for name in TARGETS.map(|target| target.name) {
        assert!(read(&format!("targets/{name}.rs")).contains(&format!("::{name}::TARGET")), "{name}");
    }
}
