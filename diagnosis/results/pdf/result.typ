// The layout of a result. `content.py` supplies every word. Nothing rests on colour alone.

#let result = json(bytes(sys.inputs.result))

#let brand = rgb("#3b1f5e")
#let muted = rgb("#5f5870")
#let rule = 0.6pt + rgb("#c9c3d4")
#let tones = (
  danger: rgb("#b01842"),
  warning: rgb("#7d4a00"),
  success: rgb("#14633c"),
  info: rgb("#1b5497"),
)

#set document(title: result.title)
#set text(font: result.fonts, lang: result.language, fill: rgb("#221b2e"), hyphenate: false)
#set page(
  paper: "a4",
  margin: (x: 17mm, top: 16mm, bottom: 20mm),
  footer: text(size: 7.5pt, fill: muted)[#result.footer #h(1fr) #result.printed],
)
#set par(spacing: 0.75em)

// A code has no spaces to break at, and would run into the next column.
#let breakable(value) = value.replace(
  regex("\S{16,}"),
  found => found.text.clusters().join(sym.zws),
)

#let facts(rows, columns: (7.5em, 1fr), align: auto, lead: false) = grid(
  columns: columns,
  align: align,
  column-gutter: 0.8em,
  row-gutter: 0.8em,
  ..rows
    .enumerate()
    .map(((place, (label, value))) => (
      text(fill: muted, label),
      text(weight: if lead and place == 0 { "bold" } else { "regular" }, breakable(value)),
    ))
    .flatten(),
)

#let section(name, body) = {
  block(width: 100%, below: 0.8em, inset: (bottom: 0.5em), stroke: (bottom: rule))[
    #text(weight: "bold", fill: brand, result.headings.at(name))
  ]
  body
}

#let side-by-side(columns: (1fr, 1fr), ..cells) = grid(columns: columns, gutter: 2em, ..cells)

#let masthead = block(width: 100%, inset: (bottom: 0.9em), stroke: (bottom: 1.5pt + brand), grid(
  columns: (1fr, auto),
  column-gutter: 1.5em,
  [
    #text(size: 1.5em, weight: "bold", fill: brand, result.title)

    #breakable(result.site)
  ],
  box(
    inset: (x: 0.7em, y: 0.55em),
    radius: 3pt,
    stroke: if result.is_final { rule } else { 1.2pt + tones.warning },
    strong(result.status),
  ),
))

#let notice((tone, words)) = block(
  width: 100%,
  inset: 0.75em,
  radius: 3pt,
  stroke: 1.2pt + tones.at(tone),
  text(weight: "bold", fill: tones.at(tone), words),
)

#let finding = {
  let tone = tones.at(result.tone)
  block(width: 100%, inset: 1.2em, fill: tone.lighten(93%), stroke: (left: 4pt + tone), {
    text(size: 1.9em, weight: "bold", fill: tone, result.headline)
    if result.urgent != "" {
      h(1fr)
      box(fill: tone, inset: 0.55em, radius: 3pt, text(weight: "bold", fill: white, result.urgent))
    }
    if result.species != "" { block(above: 1.1em, text(size: 1.2em, strong(result.species))) }
    for line in result.details { block(above: 0.9em, line) }
    for line in result.cautions { block(above: 0.9em, strong(line)) }
  })
}

#let examples = grid(
  columns: (7.6em,) * 6,
  column-gutter: 0.85em,
  align: center,
  ..result.examples.map(example => stack(
    spacing: 0.5em,
    if example.jpeg == none {
      square(size: 7.6em, stroke: rule)
    } else {
      image(bytes(example.jpeg), width: 100%, alt: example.caption)
    },
    text(size: 0.85em, example.caption),
  )),
)

#let sheet = stack(
  spacing: 1.6em,
  masthead,
  ..result.notices.map(notice),
  side-by-side(facts(result.patient, lead: true), facts(result.sample, lead: true)),
  finding,
  side-by-side(
    columns: (2fr, 3.4fr),
    section("counts", facts(result.counts, columns: (1fr, auto), align: (left, right))),
    section("method", facts(result.method, columns: (auto, 1fr))),
  ),
  ..if result.other_tests != () { (section("other_tests", facts(result.other_tests, columns: (auto, 1fr))),) },
  ..if result.examples != () { (section("examples", examples),) },
  section("signature", facts(result.signature, columns: (auto, 1fr))),
)

// The largest type at which everything fits, so that nothing is cut and there is no second page.
#layout(room => {
  let at(size) = block(width: room.width, breakable: false, text(size: size, sheet))
  let size = 10pt
  while measure(at(size)).height > room.height { size *= 0.94 }
  at(size)
})
