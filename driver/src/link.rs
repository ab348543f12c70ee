//! The link step. Sources are compiled as one module. If a marker is still unresolved, so are all the objects and
//! archive members that carry their IR and that the linker would take.

use crate::compiler::timed;
use crate::input::{Input, Program};
use crate::objects::{self, Unit};
use crate::output::{self, Format};
use crate::{Compiler, Flags, runtime};
use anyhow::{Context, Result};
use object::read::archive::ArchiveFile;
use qopt_ir::llvm::Module;
use qopt_ir::{HashMap, HashSet};
use qopt_native::{Item, Scratch};
use std::path::{Path, PathBuf};

struct Candidate {
    name: String,
    unit: Unit,
    /// Its place in [`Link::items`]. An archive member that is taken only if needed has none.
    item: Option<usize>,
}

pub struct Link<'a> {
    compiler: &'a Compiler,
    folder: Scratch,
    /// The linker's command line. `None` is an object that was merged into `module`.
    items: Vec<Option<Item>>,
    module: Option<Module>,
    candidates: Vec<Candidate>,
    in_whole_archive: bool,
}

impl<'a> Link<'a> {
    pub fn new(compiler: &'a Compiler) -> Result<Self> {
        Ok(Self {
            compiler,
            folder: Scratch::new()?,
            items: Vec::new(),
            module: None,
            candidates: Vec::new(),
            in_whole_archive: false,
        })
    }

    pub fn add_module(&mut self, module: Module) -> Result<()> {
        match &self.module {
            Some(merged) => merged.link(module)?,
            None => self.module = Some(module),
        }
        Ok(())
    }

    pub fn add_item(&mut self, item: &Item) -> Result<()> {
        let previous = self.items.last().cloned().flatten();
        self.items.push(Some(item.clone()));
        match item {
            Item::File(path, language) if objects::is_assembly(path, language.as_deref()) => Ok(()),
            Item::File(path, language) => match self.add_file(path)? || is_for_linker(path) {
                true => Ok(()),
                false => Input::new(path, language.as_deref()).map(drop),
            },
            Item::Flag(flag) => {
                let flag = flag.to_string_lossy();
                if flag.contains("whole-archive") {
                    self.in_whole_archive = flag.rfind("--whole-archive") > flag.rfind("--no-whole-archive");
                }
                let name =
                    if previous == Some(Item::Flag("-l".into())) { Some(&*flag) } else { flag.strip_prefix("-l") };
                name.and_then(|name| find_archive(&self.compiler.flags, name))
                    .map_or(Ok(()), |path| self.add_file(&path).map(drop))
            }
        }
    }

    /// Reads the file that the last item names, and says whether it is an object or an archive.
    fn add_file(&mut self, path: &Path) -> Result<bool> {
        let name = path.display().to_string();
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
        let Ok(archive) = ArchiveFile::parse(&*bytes) else {
            let item = Some(self.items.len() - 1);
            self.candidates.extend(Unit::read(&bytes, &name)?.map(|unit| Candidate { name, unit, item }));
            return Ok(bytes.starts_with(b"\x7fELF") || bytes.starts_with(b"BC"));
        };
        let unpacks = self.in_whole_archive && !archive.is_thin();
        if unpacks {
            // As separate objects, the members can be left out one by one.
            self.items.pop();
        }
        for member in archive.members().flatten() {
            let (name, data) = (
                format!("{name}({})", String::from_utf8_lossy(member.name())),
                member.data(&*bytes).unwrap_or_default(),
            );
            let Some(unit) = Unit::read(data, &name)? else { continue };
            if unpacks {
                let path = self.folder.path().join(format!("member{}.o", self.items.len()));
                std::fs::write(&path, data)?;
                self.items.push(Some(Item::File(path, None)));
            }
            self.candidates.push(Candidate { name, unit, item: unpacks.then(|| self.items.len() - 1) });
        }
        Ok(true)
    }

    /// The candidates that the linker would take: the objects, and the members that define what those need.
    fn taken(&self, sources: &Unit) -> Vec<usize> {
        let mut taken: Vec<_> =
            (0..self.candidates.len()).filter(|&index| self.candidates[index].item.is_some()).collect();
        let units = || taken.iter().map(|&index| &self.candidates[index].unit).chain([sources]);
        let mut defined: HashSet<&str> = units().flat_map(|unit| &unit.defined).map(String::as_str).collect();
        let mut wanted: Vec<&str> =
            units().flat_map(|unit| &unit.undefined).map(String::as_str).chain(["main"]).collect();
        let offers = self
            .candidates
            .iter()
            .enumerate()
            .rev()
            .flat_map(|(index, member)| member.unit.defined.iter().map(move |name| (name.as_str(), index)));
        let offers: HashMap<_, _> = offers.collect();
        while let Some(name) = wanted.pop() {
            if let Some(&index) = offers.get(name).filter(|_| !defined.contains(name)) {
                defined.extend(self.candidates[index].unit.defined.iter().map(String::as_str));
                wanted.extend(self.candidates[index].unit.undefined.iter().map(String::as_str));
                taken.push(index);
            }
        }
        taken
    }

    pub fn finish(mut self, destination: &Path) -> Result<()> {
        let sources = self.module.as_ref().map(Unit::of).unwrap_or_default();
        let (taken, candidates) = (self.taken(&sources), std::mem::take(&mut self.candidates));
        let units: Vec<_> = taken.iter().map(|&index| &candidates[index].unit).chain([&sources]).collect();
        let mut flags = self.compiler.flags.clone();
        if Unit::need_merging(&units) {
            for candidate in
                taken.iter().map(|&index| &candidates[index]).filter(|candidate| candidate.unit.carries_ir())
            {
                self.add_module(candidate.unit.module(&candidate.name)?)?;
                flags.debug |= candidate.unit.has_debug_info();
                candidate.item.inspect(|&item| self.items[item] = None);
            }
        }
        let mut items: Vec<_> = self.items.into_iter().flatten().collect();
        if let Some(module) = self.module {
            let object = self.folder.path().join("program.o");
            std::fs::write(
                &object,
                Format::Obj.render(&Compiler::with_context(self.compiler.context, flags)?, Program::Source(module))?,
            )?;
            items.insert(0, Item::File(object, None));
        }
        let lacks_rust = |unit: &&Unit| unit.undefined.iter().any(|name| qopt_native::is_rust_runtime_symbol(name));
        if units.iter().any(lacks_rust)
            && !units.iter().any(|unit| unit.defined.iter().any(|name| name == "rust_eh_personality"))
        {
            // The program's own allocator, if it has one, comes before the default.
            items.push(Item::Flag("-Wl,--allow-multiple-definition".into()));
            items.push(Item::File(qopt_native::rust_library(self.folder.path())?, None));
        }
        items.push(Item::File(runtime::archive(self.folder.path())?, None));
        timed("link", || output::replace(destination, |draft| qopt_native::link(&items, &self.compiler.flags, draft)))
    }
}

/// A linker script, which has no mark of its own.
fn is_for_linker(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["a", "so", "ld", "lds", "x"].iter().any(|known| extension == *known))
}

/// The archive that `-lNAME` stands for, if it is in a folder that `-L` names.
fn find_archive(flags: &Flags, name: &str) -> Option<PathBuf> {
    let words: Vec<_> =
        flags.items.iter().filter_map(|item| if let Item::Flag(flag) = item { flag.to_str() } else { None }).collect();
    let folder = |(index, word): (usize, &&str)| {
        word.strip_prefix("-L")
            .map(|joined| if joined.is_empty() { words[index + 1] } else { joined })
            .map(PathBuf::from)
    };
    let is_static = flags.has("-static") || flags.has("-Wl,-Bstatic");
    let files = name
        .strip_prefix(':')
        .map_or_else(|| vec![format!("lib{name}.so"), format!("lib{name}.a")], |exact| vec![exact.into()]);
    let paths =
        words.iter().enumerate().filter_map(folder).flat_map(|folder| files.iter().map(move |file| folder.join(file)));
    let is_archive = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "a");
    paths.filter(|path| path.exists()).find(|path| !is_static || is_archive(path)).filter(is_archive)
}
