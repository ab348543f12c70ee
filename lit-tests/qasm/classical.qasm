// Each bit of `ok` is one fact about the classical types. They are checked once on variables, in compiled code, and
// once on constants, in the front end.
// RUN: sed 's/^VARIABLE //' %s > %t.run.qasm && qopt run %t.run.qasm | FileCheck %s
// RUN: sed 's/^VARIABLE /const /' %s > %t.const.qasm && qopt run %t.const.qasm | FileCheck %s
// RUN: qopt %t.run.qasm --emit=qasm -o %t.out.qasm && qopt run %t.out.qasm | FileCheck %s
// CHECK: {"{{1+}}":1.0}
OPENQASM 3.0;
VARIABLE int seven = 7;
VARIABLE int[8] small = 200;
VARIABLE uint[4] nibble = 0b1001;
VARIABLE uint[64] huge = 0xffff_ffff_ffff_ffff;
VARIABLE float third = 1.0 / 3;
VARIABLE float[32] rough = 0.1;
VARIABLE angle[4] quarter = pi / 2;
VARIABLE angle free = -pi / 2;
VARIABLE complex[float[64]] z = 1 + 2im;
VARIABLE bool yes = true;
VARIABLE array[int[16], 2, 3] table = {{1, 2, 3}, {4, 5, 6}};
VARIABLE duration pause = 2 * 10ns + 3 dt;
bit[8] byte = "1000_1111";
bit[100] wide = 5;

bit[45] ok;
ok[0] = seven / 2 == 3 && -seven / 2 == -3 && -seven % 4 == -3;
ok[1] = seven / 2.0 == 3.5 && pi * 2 ** -seven == pi / 128 && 2 ** -seven * 1.0 == 1.0 / 128;
ok[2] = small == -56;
ok[3] = 2 ** seven == 128 && 2 ** 3 ** 2 == 512 && -2 ** 2 == -4 && 2 ** -1 == 0.5;
ok[4] = 1 + 2 * 3 << 1 == 14 && (seven & 3 | 8 ^ 1) == 11;
ok[5] = nibble << 1 == 2 && nibble >> 3 == 1 && nibble << 64 == 0;
ok[6] = ~nibble == 6 && ~seven == -8;
ok[7] = rotl(nibble, 1) == 3 && rotr(nibble, 1) == 12 && rotl(nibble, -5) == 12;
ok[8] = popcount(nibble) == 2 && popcount(small) == 3 && popcount(byte) == 5;
ok[9] = nibble[0] && !nibble[1] && nibble[-1] && nibble[2:3] == 2;
ok[10] = huge > 1 && huge / 2 == 0x7fffffffffffffff && int(huge) == -1;
ok[11] = small >> 2 == -14 && small >> 70 == -1;
ok[12] = int(third * 8) == 2 && int(-third * 8) == -2;
ok[13] = rough != 0.1 && rough == float[32](0.1);
ok[14] = floor(-third) == -1 && ceiling(third) == 1 && mod(seven, 4) == 3 && mod(7.5, 2) == 1.5;
ok[15] = sqrt(pow(third, 2)) - third < 1e-15 && log(exp(1.0)) == 1 && arccos(-1) == π && tau == 2 * pi;
ok[16] = bit[4](quarter) == "0100" && quarter[2];
ok[17] = quarter * 5 == quarter && quarter + quarter == pi && -quarter == 3 * pi / 2;
ok[18] = quarter / 3 == pi / 8 && quarter / angle[4](pi / 8) == 4;
ok[19] = quarter << 1 == pi && quarter >> 3 == 0 && angle[2](quarter) == quarter;
ok[20] = float(free) == 3 * pi / 2 && free > quarter;
ok[21] = angle[2](pi / 4) == 0 && angle[2](3 * pi / 4) == pi && angle[2]("11") == free;
ok[22] = z * z == -3 + 4im && z ** 3 == -11 - 2im && z / z == 1 && real(-z) == -1 && imag(z - 1im) == 1;
ok[23] = imag(exp(1im * pi / 2)) == 1 && imag(sqrt(z * z)) - 2 < 1e-14;
ok[24] = yes && !!yes && int(yes) + 1 == 2 && bool(seven) && bool(third);
ok[25] = yes || table[seven - 6, 0] == 0;
ok[26] = table[1, 2] == 6 && table[0][-1] == 3 && table[seven - 6][seven - 7] == 4;
ok[27] = sizeof(table) == 2 && sizeof(table, 1) == 3 && sizeof(table[0]) == 3;
ok[28] = seven in {1, 7} && !(seven in {2, 3});
ok[29] = byte == 143 && int[8](byte) == -113 && uint[8](byte) == 0o217;
ok[30] = byte << 1 == "00011110" && rotl(byte, 2) == "00111110";
ok[31] = (byte | "01110000") == 255 && (byte & 1) == 1 && ~byte == "01110000";
ok[32] = byte[0:3] == 15 && byte[7:-1:4] == 1 && byte[{4, 0}] == 2 && byte[:2:] == 3;
ok[33] = (byte[0:1] ++ byte[6:7]) == "1011";
ok[34] = wide == 5 && wide != 4 && bool(wide);
ok[35] = bit[4](-seven) == "1001";

int[4] wraps = 7;
wraps += 1;
ok[36] = wraps == -8;
uint[8] word = 0;
word[seven] = 1;
word[0:1] = "10";
word[2] ^= 1;
ok[37] = word == 134;
word <<= 1;
word **= 2;
ok[38] = word == 144;
array[float, 2, 2] grid;
grid[1] = {1, 2};
grid[:, 0] = {5, 6};
ok[39] = grid[0, 0] == 5 && grid[0, 1] == 0 && grid[1, 0] == 6 && grid[1, 1] == 2;
let top = byte[4:7];
top = "0110";
ok[40] = byte == "01101111";
byte[seven - 7:1] = "00";
ok[41] = byte == "01101100";
array[bit[2], 2] pairs = {"01", "10"};
ok[42] = pairs[1][1] && pairs[0] == 1;
{
  int seven = 8;
  ok[43] = seven == 8;
}
ok[44] = sqrt(z - z) == 0 && (z - z) ** 2 == 0 && (z - z) ** 0 == 1;

byte = -1;
wide = -1;
pairs = {3, 3};
