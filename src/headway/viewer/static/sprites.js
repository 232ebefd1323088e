// The world's art: twelve pixels square, a letter for each colour. "c" takes the owner's.

const PALETTE = {
  k: "#2b2433", w: "#fdf6e3", s: "#f2c79b", y: "#f6c445", o: "#c98a1b", b: "#9a5b34", d: "#65391f", r: "#d6453d",
  g: "#4f9d4a", h: "#2f6e3a", l: "#a9d68b", m: "#9ccd7e", i: "#aab2bf", j: "#7c8596", n: "#596173", t: "#3fb6c9",
};
const SPRITES = {
  floor: "llllllllllll llllllllllll llmlllllllll lllmllllllll llllllllllll llllllllmlll lllllllmllll llllllllllll llllllllllll lllmllllllll llllllllllml llllllllllll",
  wall: "iiiiiniiiiin jjjjjnjjjjjn jjjjjnjjjjjn nnnnnnnnnnnn iiniiiiiniii jjnjjjjjnjjj jjnjjjjjnjjj nnnnnnnnnnnn iiiiiniiiiin jjjjjnjjjjjn jjjjjnjjjjjn nnnnnnnnnnnn",
  character: "...kkkkkk... ..kcccccck.. ..kcccwccck. ..kkkkkkkkk. ..kskssksk.. ..kssssssk.. ...kkkkkk... ..kcccccck.. .kskccccksk. ..kknnnnkk.. ...knkknk... ...kk..kk...",
  item: "............ ............ ....k..k.... .....kk..... ....kook.... ...kyyyyk... ..kywyyyyk.. ..kyyyyyok.. ..kyyyyook.. ...kkkkkk... ............ ............",
  key: "............ ............ ............ .kkkk....... kyyyykkkkkk. kykkyyyyyyyk kykkyoooooyk kyooykkkokok .kkkk..kkkk. ............ ............ ............",
  door: "jjjjjjjjjjjj jddddddddddj jdbbdbbdbbdj jdbbdbbdbbdj jdbbdbbdbbdj jdbbdbbdbbdj jdbbdbbdyydj jdbbdbbdyodj jdbbdbbdbbdj jdbbdbbdbbdj jdbbdbbdbbdj jddddddddddj",
  "door done": "jjjjjjjjjjjj jdd........j jdb........j jdb........j jdb........j jdb........j jdy........j jdb........j jdb........j jdb........j jdb........j jdd........j",
  gate: "nnnnnnnnnnnn n.i..i..i..n n.k..k..k..n nkkkkkkkkkkn n.k..k..k..n n.k..k..k..n n.k..k..k..n nkkkkkkkkkkn n.k..k..k..n n.k..k..k..n n.k..k..k..n n..........n",
  "gate done": "nnnnnnnnnnnn n.k..k..k..n n..........n n..........n n..........n n..........n n..........n n..........n n..........n n..........n n..........n n..........n",
  plate: "............ ............ .nnnnnnnnnn. .niiiiiiiin. .nittttttjn. .nitwttttjn. .nittttttjn. .nittttttjn. .nijjjjjjjn. .nnnnnnnnnn. ............ ............",
  shop: "..kkkkkkkk.. .krwrwrwrwk. krrwrwrwrwrk krrwrwrwrwrk .kkkkkkkkkk. .d..ssss..d. .d..skks..d. .d.gggggg.d. kbbbbbbbbbbk kbdbbyybbdbk kbdbbbbbbdbk kkkkkkkkkkkk",
  "shop done": "..kkkkkkkk.. .kjijijijik. kjjijijijijk kjjijijijijk .kkkkkkkkkk. .d........d. .d........d. .d........d. kbbbbbbbbbbk kbdbbbbbbdbk kbdbbbbbbdbk kkkkkkkkkkkk",
  hatch: "iiiiiniiiiin jjjjjnjjjjjn jddddddddddn ndkkkkkkkkdn idkkkkkkkkdi jdkkkkkkkkdj jdkkkkkkkkdj bbbbbbbbbbbb iddddddddddn jjjjjnjjjjjn jjjjjnjjjjjn nnnnnnnnnnnn",
  goal: "...k........ ...kwwwww... ...kwrrwwww. ...kwrrwwww. ...kwwwww... ...k........ ...k........ ...k........ ...k........ ...k........ ..jjj....... .jnnnj......",
  "goal done": "...k......y. ...kyyyyy... .y.kyrryyyy. ...kyrryyyy. ...kyyyyy... ...k......y. y..k........ ...k........ ...k........ ...k........ ..jjj....... .jnnnj......",
  coin: "............ ............ ....kkkk.... ...kyyyyk... ..kywyyyok.. ..kywooyok.. ..kyyooyok.. ..kyyyyyok.. ...kooook... ....kkkk.... ............ ............",
  crown: "............ ............ .k...kk...k. kyk.kyyk.kyk kyykyyyykyyk kyyyyyyyyyyk kyryyttyyryk kyyyyyyyyyyk kooooooooook .kkkkkkkkkk. ............ ............",
  torch: ".....r...... ....rrr..... ...rryrr.... ...ryyyr.... ...rywyr.... ....kkk..... ....kbk..... ....kbk..... ....kbk..... ....kdk..... ....kdk..... .....k......",
  flower: "............ ....rrr..... ...rryrr.... ...ryyyr.... ...rryrr.... ....rrr..... .....h...... ..gg.h.gg... ...gghgg.... .....h...... .....h...... ............",
  chest: "............ ............ ..kkkkkkkk.. .kbbbbbbbbk. .kbbbbbbbbk. .kkkkyykkkk. .kdbbyobbdk. .kdbbbbbbdk. .kdbbbbbbdk. .kkkkkkkkkk. ............ ............",
  rock: "............ ............ ............ ....kkkk.... ...kiiijk... ..kiwiijjk.. .kiiiijjjjk. .kiijjjjnnk. .kjjjjnnnnk. ..kkkkkkkk.. ............ ............",
  water: "tttttttttttt ttwwtttttttt twttwttttttt tttttttttttt tttttttwwttt ttttttwttwtt tttttttttttt tttttttttttt ttwwtttttttt twttwttttttt tttttttttttt tttttttttttt",
  table: "............ ............ ............ kkkkkkkkkkkk kbbbbbbbbbbk kbbbbbbbbbbk kkkkkkkkkkkk .kdk....kdk. .kdk....kdk. .kdk....kdk. .kkk....kkk. ............",
  scenery: "....hhhh.... ..hhgggghh.. .hgglggggh.. .hglgggggghh hggggggghggh hgggghgggggh .hhggggghhh. ..hhhhhhhh.. .....db..... .....db..... ....ddbd.... ............",
};
const TILE = 12;

function sprite(name, attributes = {}, colour = "") {
  const paths = {};
  SPRITES[name].split(" ").forEach((row, y) => {
    for (const { 0: run, index: x } of row.matchAll(/([a-z])\1*/g)) {
      paths[run[0]] = `${paths[run[0]] ?? ""}M${x} ${y}h${run.length}v1h-${run.length}z`;
    }
  });
  return svg("g", attributes, Object.entries(paths).map(([letter, d]) => svg("path", { d, fill: PALETTE[letter] ?? colour })));
}
