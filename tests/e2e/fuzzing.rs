//! The fuzz targets on their seeds and on a few fixed changes to them. `scripts/fuzz` does the searching.

#[path = "../../fuzz/src/lib.rs"]
#[expect(unreachable_pub, reason = "it is also the root of the fuzzing crate")]
mod harness;

use harness::{TARGETS, Target, mutate};
use rayon::prelude::*;

const CHANGES_PER_TARGET: usize = 40;

fn changed(target: &Target, seed: &[u8], number: usize) -> Vec<u8> {
    if target.is_json {
        return mutate(seed, number as u32);
    }
    let mut input = seed.to_vec();
    input[number * 7919 % seed.len()] ^= 1 << (number % 8);
    input
}

#[test]
fn every_seed_is_accepted_and_every_property_holds_near_it() {
    TARGETS.par_iter().for_each(|target| {
        let seeds = (target.seeds)();
        for seed in &seeds {
            assert!((target.check)(seed), "{} refuses {}", target.name, String::from_utf8_lossy(seed));
        }
        let inputs = seeds.iter().cycle().take(CHANGES_PER_TARGET).enumerate();
        let accepted = inputs.filter(|(number, seed)| (target.check)(&changed(target, seed, *number))).count();
        assert!(accepted > 0, "no changed input gets past the first checks of {}", target.name);
    });
}
