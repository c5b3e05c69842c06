//! A peer's side of the lookup benchmark, which tests/bench/sides.py describes and drives.
//!
//! Usage: lookup SIDE FILE ADDRESSES [demangle].

mod sides;

use std::hint::black_box;
use std::time::Instant;

/// What a pass has read.
#[derive(Default)]
pub struct Tally {
    answered: usize,
    frames: usize,
    weight: usize,
}

impl Tally {
    /// Takes each string's length and first byte, so that the string has to be reached.
    fn frame(&mut self, name: &[u8], file: &[u8], line: u32) {
        let weigh = |text: &[u8]| text.len() + text.first().map_or(0, |&byte| byte as usize);
        self.frames += 1;
        self.weight += weigh(name) + weigh(file) + line as usize;
    }

    /// `read` passes one address's frames to `frame`.
    fn address(&mut self, read: impl FnOnce(&mut Self)) {
        let before = self.frames;
        read(self);
        self.answered += usize::from(self.frames > before);
    }
}

pub struct Job {
    file: String,
    addresses: Vec<u64>,
    demangle: bool,
    start: Instant,
}

fn cpu_nanoseconds() -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid timespec.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

impl Job {
    /// Makes one pass for each line of standard input, which says `FIRST COUNT` of the addresses.
    fn serve(&self, pass: impl Fn(&[u64], &mut Tally)) {
        for line in std::io::stdin().lines().map(Result::unwrap) {
            let asked: Vec<usize> = line.split(' ').map(|n| n.parse().unwrap()).collect();
            let addresses = &self.addresses[asked[0]..][..asked[1]];
            let mut tally = Tally::default();
            let before = cpu_nanoseconds();
            pass(black_box(addresses), &mut tally);
            let (cpu, age) = (cpu_nanoseconds() - before, self.start.elapsed().as_nanos());
            let Tally { answered, frames, weight } = tally;
            println!("cpu={cpu} age={age} answered={answered} frames={frames} weight={weight}");
        }
    }
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    assert!(args.len() >= 4, "usage: lookup SIDE FILE ADDRESSES [demangle]");
    let addresses = std::fs::read_to_string(&args[3])
        .expect("cannot read the addresses")
        .lines()
        .map(|line| u64::from_str_radix(&line[2..], 16).expect("not a hex address"))
        .collect();
    let demangle = args.get(4).is_some_and(|word| word == "demangle");
    let job = Job { file: args[2].clone(), addresses, demangle, start: Instant::now() };
    match args[1].split('-').collect::<Vec<_>>()[..] {
        ["blazesym", kind, "batch"] => sides::blazesym_batch(&job, kind),
        ["blazesym", kind, "single"] => sides::blazesym_single(&job, kind),
        ["symcache"] => sides::symcache::<false>(&job),
        ["symcache", "paths"] => sides::symcache::<true>(&job),
        ["addr2line"] => sides::addr2line(&job),
        _ => panic!("{}: no such side", args[1]),
    }
}
