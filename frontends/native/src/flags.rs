//! A C compiler's command line, sorted by the stage that each part is for.

use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::path::PathBuf;

/// How far to go.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Goal {
    /// `-E`, `-M`, `-fsyntax-only` or a question such as `-dumpmachine`: work for clang alone.
    PassThrough,
    Assembly,
    Object,
    #[default]
    Link,
}

/// Files and linker flags stay in one list, because their order matters.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Item {
    /// With the language that `-x` gave it.
    File(PathBuf, Option<String>),
    Flag(OsString),
}

#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub goal: Goal,
    pub output: Option<PathBuf>,
    pub items: Vec<Item>,
    /// For clang's front end.
    pub compile: Vec<OsString>,
    /// What follows `-O`.
    pub level: Option<String>,
    /// What follows `-march=`.
    pub cpu: Option<String>,
    pub debug: bool,
    /// The GPU that kernels are compiled for, such as `sm_80`. Without one they run on the CPU.
    pub gpu: Option<String>,
    /// Whether device variables are visible in other files.
    pub links_device_code: bool,
}

const COMPILE_WITH_VALUE: &[&str] = &[
    "-I",
    "-D",
    "-U",
    "-include",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-isysroot",
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "-Xclang",
    "-Xpreprocessor",
    "-mllvm",
    "--param",
];
const LINK_WITH_VALUE: &[&str] = &["-l", "-L", "-Xlinker", "-z", "-u", "-T", "-e", "-rpath"];
const BOTH_WITH_VALUE: &[&str] = &["--sysroot", "-target", "-B"];
const LINK_PREFIXES: &[&str] = &[
    "-l",
    "-L",
    "-Wl,",
    "-fuse-ld=",
    "-static",
    "-shared",
    "-rdynamic",
    "-nostdlib",
    "-nostartfiles",
    "-nodefaultlibs",
];
const LINK_WORDS: &[&str] = &["-s", "-r", "-pie", "-no-pie"];
const BOTH_PREFIXES: &[&str] = &[
    "-pthread",
    "-fopenmp",
    "-ffast-math",
    "-fsanitize=undefined",
    "-stdlib=",
    "--sysroot=",
    "--target=",
    "--gcc-",
    "-B",
];
/// These need another target, or passes of clang's that qopt does not run.
const UNSUPPORTED_PREFIXES: &[&str] =
    &["-m32", "-mx32", "-fsanitize=", "--coverage", "-fprofile-arcs", "-fprofile-generate", "-fprofile-instr-generate"];
/// As nvcc and clang spell it.
const GPU_PREFIXES: &[&str] = &["-arch=", "--gpu-architecture=", "--cuda-gpu-arch=", "--offload-arch="];
/// What nvcc or clang needs for CUDA, and qopt does unasked or has built in.
const NEEDLESS_FOR_CUDA: &[&str] = &[
    "-lcudart",
    "-lcudart_static",
    "-lcudadevrt",
    "-lineinfo",
    "--expt-relaxed-constexpr",
    "--expt-extended-lambda",
    "--extended-lambda",
];
const PASS_THROUGH: &[&str] =
    &["-E", "-M", "-MM", "-fsyntax-only", "-dumpmachine", "-dumpversion", "--version", "-###"];

impl Flags {
    /// Whether `flag` is followed by its value as another argument.
    pub fn takes_value(flag: &str) -> bool {
        [COMPILE_WITH_VALUE, LINK_WITH_VALUE, BOTH_WITH_VALUE, &["-o", "-x"]].iter().any(|list| list.contains(&flag))
    }

    /// After `--`, every argument is a file. Before it, `@FILE` stands for the arguments in that file.
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Self> {
        let mut flags = Self::default();
        let mut language = None;
        let mut arguments = expand_response_files(arguments)?.into_iter();
        while let Some(argument) = arguments.next() {
            let text = argument.to_string_lossy().into_owned();
            if text == "--" {
                flags.items.extend(arguments.by_ref().map(|file| Item::File(file.into(), language.clone())));
            } else if text == "-" || !text.starts_with('-') {
                flags.items.push(Item::File(argument.into(), language.clone()));
            } else {
                let is_unsupported = UNSUPPORTED_PREFIXES.iter().any(|prefix| text.starts_with(prefix));
                ensure!(!is_unsupported || text == "-fsanitize=undefined", "`{text}` is not supported");
                let missing = || format!("`{text}` needs a value");
                let value = if Self::takes_value(&text) { Some(arguments.next().with_context(missing)?) } else { None };
                let joined =
                    |prefix: &str| text.strip_prefix(prefix).map(|rest| value.clone().unwrap_or_else(|| rest.into()));
                if let Some(path) = joined("-o") {
                    flags.output = Some(path.into());
                } else if let Some(name) = joined("-x") {
                    language = Some(name.to_string_lossy().into_owned()).filter(|name| name != "none");
                } else {
                    flags.add(&text, std::iter::once(argument).chain(value).collect());
                }
            }
        }
        if flags.has("-v") && flags.files().next().is_none() {
            flags.goal = Goal::PassThrough;
        }
        Ok(flags)
    }

    fn add(&mut self, flag: &str, words: Vec<OsString>) {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| flag.starts_with(prefix));
        let narrow = |goal: &mut Goal, to: Goal| *goal = if (to as u8) < (*goal as u8) { to } else { *goal };
        match flag {
            "-c" => narrow(&mut self.goal, Goal::Object),
            "-S" => narrow(&mut self.goal, Goal::Assembly),
            "-rdc=true" | "-fgpu-rdc" => self.links_device_code = true,
            _ if NEEDLESS_FOR_CUDA.contains(&flag) => {}
            _ if starts(GPU_PREFIXES) => self.gpu = flag.split_once('=').map(|(_, gpu)| gpu.replace("compute_", "sm_")),
            // Objects carry their IR anyway.
            _ if flag.starts_with("-flto") => {}
            _ if flag.starts_with("-O") => self.level = Some(flag[2..].to_owned()),
            _ if flag.starts_with("-march=") => self.cpu = Some(flag["-march=".len()..].to_owned()),
            _ if starts(LINK_PREFIXES) || LINK_WORDS.contains(&flag) || LINK_WITH_VALUE.contains(&flag) => {
                self.items.extend(words.into_iter().map(Item::Flag));
            }
            _ => {
                if starts(BOTH_PREFIXES) || BOTH_WITH_VALUE.contains(&flag) {
                    self.items.extend(words.iter().cloned().map(Item::Flag));
                }
                if PASS_THROUGH.contains(&flag) || starts(&["-print-", "--print-"]) {
                    self.goal = Goal::PassThrough;
                }
                if flag.starts_with("-g") && !starts(&["-gno-", "-gz"]) {
                    self.debug = flag != "-g0";
                }
                self.compile.extend(words);
            }
        }
    }

    pub fn files(&self) -> impl Iterator<Item = (&PathBuf, Option<&str>)> {
        self.items.iter().filter_map(|item| match item {
            Item::File(path, language) => Some((path, language.as_deref())),
            Item::Flag(_) => None,
        })
    }

    pub fn has(&self, flag: &str) -> bool {
        self.compile.iter().any(|given| given == flag) || self.items.contains(&Item::Flag(flag.into()))
    }

    pub fn has_prefix(&self, prefix: &str) -> bool {
        self.compile.iter().any(|given| given.as_encoded_bytes().starts_with(prefix.as_bytes()))
    }

    /// What follows the last `flag` for the front end, joined to it or apart.
    pub fn value_of(&self, flag: &str) -> Option<OsString> {
        let index = self.compile.iter().rposition(|given| given.as_encoded_bytes().starts_with(flag.as_bytes()))?;
        match &self.compile[index].to_string_lossy()[flag.len()..] {
            "" => self.compile.get(index + 1).cloned(),
            joined => Some(joined.into()),
        }
    }

    /// What clang needs for C++ beyond these flags.
    pub fn cpp_defaults(&self) -> &'static [&'static str] {
        if self.has_prefix("-std=") || self.has_prefix("--std") {
            &[]
        } else {
            &["-std=gnu++20", "-Wno-deprecated-volatile"]
        }
    }

    /// Whether the user's own code is to be left as written, for a debugger.
    pub fn is_unoptimized(&self) -> bool {
        self.level.as_deref() == Some("0")
    }
}

fn expand_response_files(arguments: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>> {
    let mut expanded: Vec<OsString> = Vec::new();
    for argument in arguments {
        let file =
            argument.to_str().and_then(|text| text.strip_prefix('@')).filter(|_| !expanded.contains(&"--".into()));
        match file.and_then(|file| std::fs::read_to_string(file).ok()) {
            Some(text) => expanded.extend(
                shlex::split(&text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
                    .with_context(|| format!("{}: a quote is not closed", argument.display()))?
                    .into_iter()
                    .map(Into::into),
            ),
            None => expanded.push(argument),
        }
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Flags {
        Flags::parse(line.split(' ').map(OsString::from)).unwrap()
    }

    #[test]
    fn libraries_keep_their_place_among_the_files() {
        let flags = parse("a.c -l m -I inc b.o -oout -- -c.c");
        let (file, flag) = (|name: &str| Item::File(name.into(), None), |text: &str| Item::Flag(text.into()));
        assert_eq!(flags.items, [file("a.c"), flag("-l"), flag("m"), file("b.o"), file("-c.c")]);
        assert_eq!(flags.compile, ["-I", "inc"]);
        assert_eq!((flags.output, flags.goal), (Some("out".into()), Goal::Link));
    }

    #[test]
    fn the_earliest_stop_and_the_last_level_win() {
        let flags = parse("-S -c -O3 -O0 -g -g0 a.c");
        assert_eq!((flags.goal, flags.is_unoptimized(), flags.debug), (Goal::Assembly, true, false));
    }
}
