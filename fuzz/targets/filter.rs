#![no_main]

use sastrugi_fuzz_checks::filter::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.plant_seeds(), |input: &[u8]| TARGET.run(input));
