//! The fuzz targets on their seeds and on a few fixed changes to them. `scripts/fuzz` does the searching.

#[path = "../../fuzz/src/lib.rs"]
#[expect(unreachable_pub, reason = "it is also the root of the fuzzing crate")]
mod harness;

use std::{env, thread};

use harness::{TARGETS, Target, mutate};
use jar_testkit::sized;

use crate::sandbox::sandbox;

const IN_SANDBOX: &str = "JAR_TEST_IN_SANDBOX";

fn changed(target: &Target, seed: &[u8], number: usize) -> Vec<u8> {
    if target.is_json {
        return mutate(seed, number as u32);
    }
    let mut input = seed.to_vec();
    input[number * 7919 % seed.len()] ^= 1 << (number % 8);
    input
}

fn check_near_seeds(target: &Target) {
    let seeds = (target.seeds)();
    for seed in &seeds {
        assert!((target.check)(seed), "{} refuses {}", target.name, String::from_utf8_lossy(seed));
    }
    let inputs = seeds.iter().cycle().take(40).enumerate();
    let accepted = inputs.filter(|(number, seed)| (target.check)(&changed(target, seed, *number)));
    let count = accepted.take(sized(5, usize::MAX)).count();
    assert!(count > 0, "no changed input gets past the first checks of {}", target.name);
}

#[test]
fn every_seed_is_accepted_and_every_property_holds_near_it() {
    if env::var_os(IN_SANDBOX).is_some() {
        return TARGETS.iter().for_each(check_near_seeds);
    }
    // Some targets would read the settings in the real home, so the test starts itself again in another.
    let (sandbox, this) = (sandbox(), thread::current());
    let mut again = sandbox.program(env::current_exe().unwrap());
    again.args(["--exact", this.name().unwrap()]).env(IN_SANDBOX, "1").env("JAR_TEST_FULL", sized("0", "1"));
    sandbox.start(&mut again).wait().success().stdout_has("1 passed");
}
