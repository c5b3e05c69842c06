//! Times blazesym's normalization of a live process's addresses.
//!
//! Usage: normalize PID ADDRESSES BATCH [query] [cache-ids] [cache-maps]. ADDRESSES is a file of
//! 8-byte numbers. Prints the CPU nanoseconds of a call, at best, and the sum of the file offsets.

use blazesym::normalize::Normalizer;
use blazesym::Pid;

const ROUNDS: usize = 7;

fn cpu_nanoseconds() -> f64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a valid timespec.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut now) };
    now.tv_sec as f64 * 1e9 + now.tv_nsec as f64
}

/// Counts only the addresses whose module has a build ID, as telesym's side does.
fn sum_of_offsets(normalizer: &Normalizer, pid: Pid, addresses: &[u64]) -> u64 {
    let batch = normalizer.normalize_user_addrs(pid, addresses).expect("cannot normalize");
    let has_id = |meta: usize| batch.meta[meta].as_elf().is_some_and(|elf| elf.build_id.is_some());
    batch.outputs.iter().filter(|(_, meta)| has_id(*meta)).map(|(offset, _)| offset).sum()
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let pid = Pid::from(args[1].parse::<u32>().expect("PID"));
    let bytes = std::fs::read(&args[2]).expect("ADDRESSES");
    let addresses: Vec<u64> =
        bytes.chunks_exact(8).map(|word| u64::from_ne_bytes(word.try_into().unwrap())).collect();
    let batches = addresses.chunks_exact(args[3].parse().expect("BATCH"));
    let wants = |word: &str| args[4..].iter().any(|arg| arg == word);
    let normalizer = Normalizer::builder()
        .enable_build_ids(true)
        .enable_procmap_query(wants("query"))
        .enable_build_id_caching(wants("cache-ids"))
        .enable_vma_caching(wants("cache-maps"))
        .build();

    let mut best = f64::MAX;
    let mut sum = 0;
    for _ in 0..ROUNDS {
        let start = cpu_nanoseconds();
        sum = batches.clone().map(|batch| sum_of_offsets(&normalizer, pid, batch)).sum::<u64>();
        best = best.min((cpu_nanoseconds() - start) / batches.len() as f64);
    }
    println!("{best:.0} {sum}");
}
