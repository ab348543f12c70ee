//! Bounds on input, set far above real use, so that what is past them is refused at once.

use anyhow::{Result, bail};

pub const FILE_BYTES: u64 = 512 << 20;

/// Parsers and passes recurse once for each level of brackets.
pub const NESTING: usize = 4096;

/// For the compiler's thread. It is only reserved, but it counts against a limit on address space.
pub fn stack_bytes() -> usize {
    let address_space = rustix::process::getrlimit(rustix::process::Resource::As).current;
    address_space.map_or(1 << 30, |bytes| (bytes / 8).min(1 << 30)) as usize
}

/// Refuses what would crash the parser of MLIR or LLVM: deep brackets, and an `array<index>`.
pub fn check_text(text: &[u8], name: &str) -> Result<()> {
    if text.starts_with(b"ML\xefR") || text.starts_with(b"BC\xc0\xde") {
        return Ok(());
    }
    let (mut open, mut signs) = (Vec::new(), 0);
    for (number, line) in text.split(|&byte| byte == b'\n').enumerate() {
        let (mut bytes, mut in_string) = (line.iter().enumerate(), false);
        while let Some((column, &byte)) = bytes.next() {
            match byte {
                b'\\' if in_string => drop(bytes.next()),
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b';' | b'/' if byte == b';' || line.get(column + 1) == Some(&b'/') => {
                    bytes.find(|(_, byte)| **byte == b'\r');
                }
                b'<' if line[..column].ends_with(b"array")
                    && line[column + 1..].trim_ascii_start().starts_with(b"index") =>
                {
                    bail!(
                        "{name}:{}:{}: error: an array attribute cannot hold `index`; use `i64`",
                        number + 1,
                        column + 1
                    )
                }
                b'(' | b'[' | b'{' | b'<' => open.push(byte),
                // `<` and `>` are also operators and parts of arrows.
                b'>' => drop(open.pop_if(|last| *last == b'<' && line[..column].last() != Some(&b'-'))),
                b')' | b']' | b'}' => while open.pop() == Some(b'<') {},
                _ => {}
            }
            // Each minus sign of an affine expression is a level too.
            signs = if byte == b'-' && !in_string {
                signs + 1
            } else if byte.is_ascii_whitespace() {
                signs
            } else {
                0
            };
            if open.len() + signs > NESTING {
                bail!("{name}:{}:{}: error: brackets are nested more than {NESTING} deep", number + 1, column + 1);
            }
        }
    }
    Ok(())
}
