//! Each peer through its fastest public calls.

use std::borrow::Cow;
use std::hint::black_box;

use addr2line::gimli;
use blazesym::symbolize::source::{Apk, Elf, GsymFile, Source};
use blazesym::symbolize::{CodeInfo, Input, Symbolized, Symbolizer};
use object::{Object, ObjectSection};
use symbolic::common::ByteView;
use symbolic::symcache::SymCache;
use symbolic_demangle::{Demangle, DemangleOptions};

use crate::{Job, Tally};

const BATCH: usize = 10_000;

fn open_blazesym(job: &Job, kind: &str) -> (Symbolizer, Source<'static>) {
    let source = match kind {
        "dwarf" => Elf::new(&job.file).into(),
        "gsym" => GsymFile::new(&job.file).into(),
        "apk" => Apk::new(&job.file).into(),
        _ => panic!("{kind}: blazesym reads dwarf, gsym or apk"),
    };
    // Auto-reload would cost a stat() a call.
    let builder = Symbolizer::builder().enable_auto_reload(false);
    (builder.enable_demangling(job.demangle).build(), source)
}

fn input<T>(source: &Source, addresses: T) -> Input<T> {
    match source {
        Source::Apk(_) => Input::FileOffset(addresses),
        _ => Input::VirtOffset(addresses),
    }
}

fn read_blazesym(answer: &Symbolized, tally: &mut Tally) {
    let Some(sym) = answer.as_sym() else { return };
    tally.address(|tally| {
        // The directory is a field of its own, and is not joined to the name.
        let mut read = |name: &str, place: Option<&CodeInfo>| {
            let file = place.map_or(&[][..], |place| place.file.as_encoded_bytes());
            tally.frame(name.as_bytes(), file, place.and_then(|place| place.line).unwrap_or(0));
        };
        read(&sym.name, sym.code_info.as_deref());
        sym.inlined.iter().for_each(|frame| read(&frame.name, frame.code_info.as_ref()));
    });
}

pub fn blazesym_batch(job: &Job, kind: &str) {
    let (symbolizer, source) = open_blazesym(job, kind);
    job.serve(|addresses, tally| {
        for batch in addresses.chunks(BATCH) {
            let answers = symbolizer.symbolize(&source, input(&source, batch)).unwrap();
            answers.iter().for_each(|answer| read_blazesym(answer, tally));
        }
    });
}

pub fn blazesym_single(job: &Job, kind: &str) {
    let (symbolizer, source) = open_blazesym(job, kind);
    job.serve(|addresses, tally| {
        for &address in addresses {
            let answer = symbolizer.symbolize_single(&source, input(&source, address)).unwrap();
            read_blazesym(&answer, tally);
        }
    });
}

/// The addresses count from the first segment. A symcache's `File` has found its strings, but shows
/// them only through `full_path`, which allocates and joins; that is called only with `PATHS`.
pub fn symcache<const PATHS: bool>(job: &Job) {
    let bytes = ByteView::open(&job.file).unwrap();
    let cache = SymCache::parse(&bytes).unwrap();
    job.serve(|addresses, tally| {
        for &address in addresses {
            tally.address(|tally| {
                for frame in cache.lookup(address) {
                    let function = frame.function();
                    let options = DemangleOptions::complete();
                    let shown =
                        job.demangle.then(|| function.name_for_demangling().demangle(options));
                    let name = shown.as_ref().and_then(Option::as_deref).unwrap_or(function.name());
                    if PATHS {
                        let path = frame.file().map(|file| file.full_path()).unwrap_or_default();
                        tally.frame(name.as_bytes(), path.as_bytes(), frame.line());
                    } else {
                        black_box(&frame.file());
                        tally.frame(name.as_bytes(), b"", frame.line());
                    }
                }
            });
        }
    });
}

/// A `Context` over plain slices, since `Loader` adds relocation and a run-time byte order to every
/// read. As in the crate's own command, the symbol table names what DWARF does not.
pub fn addr2line(job: &Job) {
    let bytes = ByteView::open(&job.file).unwrap();
    let elf = object::File::parse(&*bytes).unwrap();
    let sections = gimli::DwarfSections::load(|id| {
        elf.section_by_name(id.name()).map_or(Ok(Cow::default()), |s| s.uncompressed_data())
    })
    .unwrap();
    let mut dwarf = sections.borrow(|data| gimli::EndianSlice::new(data, gimli::LittleEndian));
    dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
    let context = addr2line::Context::from_dwarf(dwarf).unwrap();
    let symbols = elf.symbol_map();
    job.serve(|addresses, tally| {
        for &address in addresses {
            tally.address(|tally| {
                let symbol = || symbols.containing(address).map(|s| s.name().as_bytes());
                let before = tally.frames;
                let mut frames = context.find_frames(address).skip_all_loads().unwrap();
                while let Some(frame) = frames.next().unwrap() {
                    let (file, line) = frame.location.map_or((None, None), |at| (at.file, at.line));
                    let (file, line) = (file.unwrap_or("").as_bytes(), line.unwrap_or(0));
                    match frame.function {
                        Some(function) if job.demangle => {
                            tally.frame(function.demangle().unwrap().as_bytes(), file, line)
                        }
                        Some(function) => tally.frame(function.name.slice(), file, line),
                        None => tally.frame(symbol().unwrap_or_default(), file, line),
                    }
                }
                if tally.frames == before {
                    symbol().inspect(|name| tally.frame(name, b"", 0));
                }
            });
        }
    });
}
