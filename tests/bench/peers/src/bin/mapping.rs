//! Has the `proguard` crate write its cache of a mapping.
//!
//! Usage: mapping MAPPING CACHE.

use std::io::{BufWriter, Write};

fn main() -> std::io::Result<()> {
    let args: Vec<String> = std::env::args().collect();
    let text = std::fs::read(&args[1])?;
    let mut out = BufWriter::new(std::fs::File::create(&args[2])?);
    proguard::ProguardCache::write(&proguard::ProguardMapping::new(&text), &mut out)?;
    out.flush()
}
