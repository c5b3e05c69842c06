//! Times blazesym on a list of addresses.
//!
//! Usage: peers elf|gsym|apk FILE ADDRESSES. The addresses are virtual ones or, for an APK, offsets
//! into it. Prints one JSON object of warm CPU nanoseconds an address.

use std::hint::black_box;

use blazesym::symbolize::source::{Apk, Elf, GsymFile, Source};
use blazesym::symbolize::{CodeInfo, Input, Symbolized, Symbolizer};

const ROUNDS: usize = 5;

fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid timespec.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

fn weigh_frame(name: &str, place: Option<&CodeInfo>) -> usize {
    name.len() + place.map_or(0, |p| p.file.len() + p.line.unwrap_or(0) as usize)
}

/// Reads each frame's name, file and line, as telesym's side of the benchmark does.
fn consume(answer: &Symbolized) -> usize {
    answer.as_sym().map_or(0, |sym| {
        let inlined = sym.inlined.iter().map(|f| weigh_frame(&f.name, f.code_info.as_ref()));
        weigh_frame(&sym.name, sym.code_info.as_deref()) + inlined.sum::<usize>()
    })
}

/// The median of several rounds, after one that warms the caches.
fn time_per_address(count: usize, mut round: impl FnMut() -> usize) -> f64 {
    assert!(round() > 0, "blazesym resolved nothing");
    let mut times: Vec<f64> = (0..ROUNDS)
        .map(|_| {
            let start = cpu_seconds();
            black_box(round());
            (cpu_seconds() - start) * 1e9 / count as f64
        })
        .collect();
    times.sort_by(f64::total_cmp);
    times[ROUNDS / 2]
}

fn input<T>(source: &Source, addresses: T) -> Input<T> {
    match source {
        Source::Apk(_) => Input::FileOffset(addresses),
        _ => Input::VirtOffset(addresses),
    }
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let source: Source = match &args[1..] {
        [kind, file, _] if kind == "elf" => Elf::new(file).into(),
        [kind, file, _] if kind == "gsym" => GsymFile::new(file).into(),
        [kind, file, _] if kind == "apk" => Apk::new(file).into(),
        _ => panic!("usage: peers elf|gsym|apk FILE ADDRESSES"),
    };
    let addresses: Vec<u64> = std::fs::read_to_string(&args[3])
        .expect("cannot read the addresses")
        .lines()
        .map(|line| u64::from_str_radix(&line[2..], 16).expect("not a hex address"))
        .collect();

    // Auto-reload would cost a stat() a call, so it is off.
    let symbolizer =
        Symbolizer::builder().enable_auto_reload(false).enable_demangling(false).build();
    let batch = time_per_address(addresses.len(), || {
        let ask = |chunk| symbolizer.symbolize(&source, input(&source, chunk)).unwrap();
        addresses.chunks(10_000).map(|chunk| ask(chunk).iter().map(consume).sum::<usize>()).sum()
    });
    let single = time_per_address(addresses.len(), || {
        let ask = |address| symbolizer.symbolize_single(&source, input(&source, address));
        addresses.iter().map(|&address| consume(&ask(address).unwrap())).sum()
    });
    println!("{{\"batch_ns\": {batch:.1}, \"single_ns\": {single:.1}}}");
}
