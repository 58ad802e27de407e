export const ULTRA = `// Every kind of size, field and map
external Head : identified_by(kind == 0 && !(kind > 1)), static_size(3) { byte kind; };
external Leg { byte kind; bcd(lsn_fd) number : static_size(2); };
external Tags : dynamic_size(size + 1) {
  byte size : external_only;
  switched_set(tag) {
    byte tag : external_only;
    case(1) { list<short> ports; };
    case(2) { ascii code : static_size(2), int(base16); };
    default { byte other : external_only; };
  };
};
external Call : dynamic_size(length) {
  byte kind;
  short(little_endian) length : external_only;
  int delta : signed, static_size(3);
  byte size : external_only, encode_value(field_size(name) + 1);
  ascii name : dynamic_size(size - 1), character_encoding("UTF-8");
  ebcdic site : static_size(2), padded_with(0x40), align(right);
  bytearray address : static_size(4), present if((kind & 0x40) != 0 || strStartsWith(name, "a"));
  float rate;
  ascii day : terminated_by(",");
  byte count : external_only;
  list<Leg> legs : element_count(count);
  Tags tags;
  list<short> rest : trailing_optional;
};
internal Base { date day; };
internal Known : extends(Base) { ipaddress address : optional; bigdec delta; /* exact */ };
in_map Heads : external(Head), discard_output { };
in_map Calls : external(Call), internal(Known), target_internal(Full) { e:name and i:caller; automatic; };
out_map Out : internal(Full), external(Call) { e:name and i:caller; automatic; };
decoder D : in_map(Heads), in_map(Calls);
encoder E : out_map(Out);`;

const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const call = hex(
  `41 0000 fffffe 03 c3a9 c1c2 7f000001 3fc00000 ${Buffer.from('2026-01-31,').toString('hex')} 01 07 21f3 06 01 0050 02 6666 0001`,
);
call.writeUInt16LE(call.length, 1);

export const ULTRA_RECORDS = Buffer.concat([hex('000000'), call, call]);
