"""Translates the PTX that LLVM writes into C for `machine.h`, by the PTX ISA's description of each instruction.

Every register is 64 bits. All state spaces share the generic addresses, so `cvta` changes nothing.
"""

import re

TYPE = re.compile(r"[bsuf](8|16|32|64)|pred")
ROUND_TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
COMPARISONS = {
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "lo": "<",
    "ls": "<=",
    "hi": ">",
    "hs": ">=",
}
INTEGER = {
    "add": "(u64){0} + {1}", "sub": "(u64){0} - {1}", "mul": "(u64){0} * {1}", "mad": "(u64){0} * {1} + {2}",
    "div": "{1} ? {0} / {1} : -1", "rem": "{1} ? {0} % {1} : -1", "neg": "-(u64){0}", "abs": "{0} < 0 ? -(u64){0} : {0}",
    "min": "{0} < {1} ? {0} : {1}", "max": "{0} < {1} ? {1} : {0}", "and": "{0} & {1}", "or": "{0} | {1}",
    "xor": "{0} ^ {1}", "not": "~{0}", "mov": "{0}", "cvta": "{0}", "popc": "__builtin_popcountl({0})",
    "clz": "__builtin_clzg({0}, (int)(8 * sizeof {0}))", "brev": "__builtin_bitreverse64({0}) >> (64 - 8 * sizeof {0})",
    "exch": "{1}", "cas": "{0} == {1} ? {2} : {0}", "inc": "{0} >= {1} ? 0 : {0} + 1",
    "dec": "{0} == 0 || {0} > {1} ? {1} : {0} - 1", "prmt": "permute({0}, {1}, {2})",
    "bfe": "field({0}, {1}, {2}, (typeof({0}))-1 < 0)", "bfi": "insert({0}, {1}, {2}, {3})",
}  # fmt: skip
FLOAT = {
    "add": "{0} + {1}", "sub": "{0} - {1}", "mul": "{0} * {1}", "div": "{0} / {1}", "rcp": "1 / {0}", "neg": "-{0}",
    "fma": "fma({0}, {1}, {2})", "abs": "fabs({0})", "min": "fmin({0}, {1})", "max": "fmax({0}, {1})",
    "sqrt": "sqrt({0})", "rsqrt": "1 / sqrt({0})", "copysign": "copysign({1}, {0})", "mov": "{0}",
}  # fmt: skip


def width(ty):
    return 8 if ty == "pred" else int(ty[1:])


def c_type(ty):
    return "u8" if ty == "pred" else ty.replace("b", "u")


def name(word):
    return re.sub(r"[%$.]", "_", word)


def bits(operand):
    """The 64 bits of a register, a literal or the address of a symbol."""
    if re.fullmatch(r"0[fFdD][0-9A-F]+", operand):
        return f"0x{operand[2:]}ul"
    if operand.startswith("!"):
        return f"!{bits(operand[1:])}"
    return f"((u64){name(operand.replace('generic(', '('))})"


def read(operand, ty):
    return f"as_{ty}({bits(operand)})" if ty[0] == "f" else f"(({c_type(ty)}){bits(operand)})"


def write(register, ty, value):
    value = f"of_{ty}({value})" if ty[0] == "f" else f"1 & ({value})" if ty == "pred" else f"({c_type(ty)})({value})"
    return f"{name(register)} = {value};" if register != "_" else ""


def members(operand):
    return [part.strip() for part in operand.strip("{}()").split(",") if part.strip()]


def place(operand, ty, modifiers, access, index=0):
    """An access to memory. Parameters and local memory are the thread's own, and constants never change."""
    address, size = f"(u64){name(operand[1:-1])} + {index * width(ty) // 8}", width(ty) // 8
    if not {"param", "local", "const"} & set(modifiers):
        lanes = 1 if index else 4 if "v4" in modifiers else 2 if "v2" in modifiers else 1
        address = f"aligned({address}, {lanes * size})"
        address = f"reach({address}, {size}, {'ATOMIC' if 'volatile' in modifiers else access})"
    return f"*(unaligned_{c_type(ty).replace('f', 'u')} *)({address})"


def convert(target, source, to, of, modifiers):
    value = read(source, of)
    for mode, function in ROUND_TO_WHOLE.items():
        value = f"{function}({value})" if mode in modifiers else value
    return write(target, to, f"saturate({value}, {width(to)}, {int(to[0] == 's')})" if of[0] == "f" != to[0] else value)


def compare(test, a, b, ty):
    unordered = f"({a} != {a} || {b} != {b})"
    if test in ("num", "nan"):
        return unordered if test == "nan" else f"!{unordered}"
    plain = f"{a} {COMPARISONS[test[:2]]} {b}"
    return plain if ty[0] != "f" else f"{unordered} || {plain}" if test.endswith("u") else f"!{unordered} && {plain}"


def arithmetic(opcode, modifiers, ty, target, sources):
    values, size = [read(source, ty) for source in sources], width(ty)
    if "wide" in modifiers or "hi" in modifiers:
        product = f"(__int128){values[0]} * {values[1]} >> {size if 'hi' in modifiers else 0}"
        addend = bits(sources[2]) if opcode == "mad" else 0
        return write(target, f"{ty[0]}{2 * size}" if "wide" in modifiers else ty, f"(u64)({product}) + {addend}")
    if opcode in ("addc", "subc") or "cc" in modifiers:
        sign, unsigned = "+-"[opcode.startswith("sub")], f"u{size}"
        carry = "carry" if opcode.endswith("c") else 0
        total = f"(__int128){read(sources[0], unsigned)} {sign} {read(sources[1], unsigned)} {sign} {carry}"
        return f"{{ __int128 total = {total}; {write(target, ty, 'total')} carry = total >> {size} != 0; }}"
    if opcode in ("shl", "shr"):
        by = f"({read(sources[1], 'u32')} > 64 ? 64 : {read(sources[1], 'u32')})"
        return write(target, ty, f"(__int128){values[0]} {'<<' if opcode == 'shl' else '>>'} {by}")
    if opcode == "shf":
        pair, by = f"((u64){values[1]} << 32 | {values[0]})", f"({values[2]} & 31)"
        return write(target, ty, f"{pair} << {by} >> 32" if "l" in modifiers else f"{pair} >> {by}")
    return write(target, ty, (FLOAT if ty[0] == "f" else INTEGER)[opcode].format(*values))


def repack(target, source, ty):
    parts = members(target if target.startswith("{") else source)
    size = width(ty) // len(parts)
    if target.startswith("{"):
        return "".join(write(part, f"b{size}", f"{bits(source)} >> {size * at}") for at, part in enumerate(parts))
    return write(
        target, ty, " | ".join(f"(u64){read(part, f'b{size}')} << {size * at}" for at, part in enumerate(parts))
    )


def instruction(opcode, modifiers, operands):
    types = [modifier for modifier in modifiers if TYPE.fullmatch(modifier)]
    ty, (target, *sources) = types[-1] if types else None, operands or [None]
    match opcode:
        case "ret" | "exit":
            return "return;"
        case "trap":
            return 'fail("a kernel trapped");'
        case "membar" | "fence":
            return "fence();"
        case "bra":
            return f"goto {name(target)};"
        case "call":
            results, function, arguments = operands if len(operands) == 3 else ["(0)", *operands]
            return f"call_{name(function)}({', '.join(members(results) + members(arguments))});"
        case "bar" | "barrier" if "warp" in modifiers:
            return f"meet_in_warp({bits(target)}, 0);"
        case "bar" | "barrier":
            return write(target, "u32", f"meet_in_block({bits(sources[-1])})") if sources else "meet_in_block(0);"
        case "shfl":
            return write(target, ty, f"meet_in_warp({bits(sources[3])}, {bits(sources[0])})[{bits(sources[1])} & 31]")
        case "vote":
            return write(target, "b32", f"ballot({bits(sources[1])}, {bits(sources[0])})")
        case "ld":
            cells = enumerate(members(target))
            return "".join(
                f"{name(to)} = {place(sources[0], ty, modifiers, 'READ', at)};" for at, to in cells if to != "_"
            )
        case "st":
            cells = enumerate(members(sources[0]))
            return "".join(
                f"stored = {bits(x)}; {place(target, ty, modifiers, 'WRITE', at)} = stored;" for at, x in cells
            )
        case "atom":
            (operation,) = [modifier for modifier in modifiers if modifier in INTEGER]
            cell, update = (
                place(sources[0], ty, modifiers, "ATOMIC"),
                arithmetic(operation, [], ty, "new", ["old", *sources[1:]]),
            )
            return f"{{ u64 old = {cell}, new; {update} {cell} = new; {name(target)} = old; }}"
        case "cvt":
            return convert(target, sources[0], *types, modifiers)
        case "setp":
            return write(target, "pred", compare(modifiers[0], read(sources[0], ty), read(sources[1], ty), ty))
        case "selp":
            return write(target, ty, f"{bits(sources[2])} ? {read(sources[0], ty)} : {read(sources[1], ty)}")
        case "mov" if "{" in target + sources[0]:
            return repack(target, sources[0], ty)
    return arithmetic(opcode, modifiers, ty, target, sources)


def variable(line):
    declaration = re.search(r"\.(\w+) \.align (\d+) \.(\w+)\s+([\w$]+)(?:\[(\d*)\])?(?: = \{?(.*?)\}?)?;", line)
    space, alignment, ty, symbol, length, contents = declaration.groups()
    if length == "":
        return f"#define {name(symbol)} dynamic_shared"
    values = f"= {{{', '.join(map(bits, contents.split(',')))}}}" if contents else ""
    section = {"shared": "SHARED", "global": "GLOBAL", "const": "GLOBAL"}.get(space, "")
    return f"{section} _Alignas({max(int(alignment), 8)}) u{width(ty)} {name(symbol)}[{length or 1}] {values};"


def statement(line):
    if line in "{}" or line.endswith(":"):
        return name(line) + ";" * line.endswith(":")
    if registers := re.fullmatch(r"\.reg \.\w+\s+([%\w]+)(?:<(\d+)>)?;", line):
        numbers = range(int(registers[2])) if registers[2] else [""]
        return f"u64 {', '.join(f'{name(registers[1])}{number} = 0' for number in numbers)};"
    if parameter := re.fullmatch(r"\.param \.\w+ (\w+);", line):
        return f"u64 {parameter[1]}[1];"
    if line.startswith("."):
        return variable(line) if ".align" in line else ""
    guard, head, rest = re.fullmatch(r"(?:@(\S+) )?([\w.:]+)\s*(.*);", line).groups()
    opcode, *modifiers = head.split(".")
    text = instruction(opcode, modifiers, re.findall(r"\{.*?\}|\(.*?\)|[^,\s]+", rest))
    return f"if ({bits(guard)}) {{ {text} }}" if guard else text


def bytes_of(parameter):
    width, count = re.search(r"\.[bsuf](\d+)\b[^[]*(?:\[(\d+)\])?", parameter).groups()
    return int(width) // 8 * int(count or 1)


def translate(ptx):
    ptx = re.sub(r"//.*", "", ptx)
    function = re.compile(
        r"^[.\w ]*\.(entry|func)\s+(\(.*?\))?\s*([\w$]+)\s*\((.*?)\)[^{;]*(?:;|\{(.*?)^\})", re.DOTALL | re.MULTILINE
    )
    lines = [variable(line) for line in function.sub("", ptx).splitlines() if ".align" in line]
    kernels = []
    for kind, result, symbol, parameters, body in function.findall(ptx):
        names = [re.search(r"([\w$]+)(\[\d*\])?\s*$", parameter)[1] for parameter in members(parameters)]
        if kind == "entry":
            sizes = [str(bytes_of(parameter)) for parameter in members(parameters)]
            kernels.append(f'{{"{symbol}", {symbol}, {{{", ".join(sizes)}}}}}')
            start = f"static void {symbol}(void **arguments) {{"
            start += "".join(f"void *{parameter} = arguments[{at}];" for at, parameter in enumerate(names))
        else:
            start = (
                f"static void call_{name(symbol)}({', '.join(f'void *{name(p)}' for p in ['func_retval0', *names])})"
            )
            start += " {" if body else ";"
        statements = re.findall(r"[{}]|[\w$]+:|[@.a-z][^;]*;", body)
        lines += [start, *(statement(" ".join(line.split())) for line in statements), "}" * bool(body)]
    return "\n".join([*lines, f"static const Kernel kernels[] = {{{', '.join(kernels)}, {{0}}}};\n"])
