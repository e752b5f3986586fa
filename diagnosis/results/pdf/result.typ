// The layout of results, as A4 pages or as slips. `content.py` supplies every word.
// Nothing rests on colour alone.

#let doc = json(bytes(sys.inputs.document))

#let brand = rgb("#3b1f5e")
#let muted = rgb("#5f5870")
#let rule = 0.6pt + rgb("#c9c3d4")
#let tones = (
  danger: rgb("#b01842"),
  warning: rgb("#7d4a00"),
  success: rgb("#14633c"),
  info: rgb("#1b5497"),
)

#set document(title: doc.title)
#set text(font: doc.fonts, lang: doc.language, fill: rgb("#221b2e"), hyphenate: false)
#set par(spacing: 0.75em)

// A code has no spaces to break at, and would run into the next column.
#let breakable(value) = value.replace(
  regex("\S{16,}"),
  found => found.text.clusters().join(sym.zws),
)

#let facts(rows, columns: (auto, 1fr), lead: false) = grid(
  columns: columns,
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
    #text(weight: "bold", fill: brand, doc.headings.at(name))
  ]
  body
}

// A section for each of these tables that has rows.
#let tables(result, ..names) = {
  names.pos().filter(name => result.at(name) != ()).map(name => section(name, facts(result.at(name))))
}

#let masthead(result) = block(
  width: 100%,
  inset: (bottom: 0.9em),
  stroke: (bottom: 1.5pt + brand),
  {
    grid(
      columns: (1fr, auto),
      column-gutter: 1em,
      align: horizon,
      text(size: 1.4em, weight: "bold", fill: brand, result.title),
      box(
        inset: (x: 0.6em, y: 0.5em),
        radius: 3pt,
        stroke: if result.is_final { rule } else { 1.2pt + tones.warning },
        text(size: 0.9em, strong(result.status)),
      ),
    )
    block(above: 0.7em, strong(breakable(result.site)))
    if result.contact != "" { block(above: 0.7em, text(fill: muted, breakable(result.contact))) }
  },
)

#let notice((tone, words)) = block(
  width: 100%,
  inset: 0.75em,
  radius: 3pt,
  stroke: 1.2pt + tones.at(tone),
  text(weight: "bold", fill: tones.at(tone), words),
)

#let finding(result) = {
  let tone = tones.at(result.tone)
  block(width: 100%, inset: 1.2em, fill: tone.lighten(93%), stroke: (left: 4pt + tone), {
    text(size: 1.9em, weight: "bold", fill: tone, result.headline)
    if result.urgent {
      h(1fr)
      box(fill: tone, inset: 0.55em, radius: 3pt, text(weight: "bold", fill: white, doc.urgent))
    }
    if result.species != "" { block(above: 1.2em, text(size: 1.25em, strong(result.species))) }
    block(above: 1.1em, text(size: 1.25em, strong(result.brief)))
    if result.comment != "" { block(above: 1em, breakable(result.comment)) }
    for line in result.cautions { block(above: 1em, line) }
  })
}

#let examples(result) = grid(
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

#let full-page(result) = stack(
  spacing: 1.6em,
  masthead(result),
  ..result.notices.map(notice),
  grid(
    columns: (1fr, 1fr),
    gutter: 2em,
    ..(result.patient, result.sample).map(facts.with(columns: (7.5em, 1fr), lead: true)),
  ),
  finding(result),
  ..tables(result, "films", "other_tests"),
  ..if result.examples != () { (section("examples", examples(result)),) },
  ..tables(result, "method", "signature"),
)

#let slip(result) = stack(
  spacing: 1.1em,
  masthead(result),
  ..result.notices.map(notice),
  facts(result.patient + result.sample, lead: true),
  finding(result),
  facts(result.other_tests + result.signature),
  text(size: 0.8em, fill: muted)[#doc.footer #result.printed],
)

// The largest type at which the body fits its room, so that nothing is cut or runs over.
#let fitted(body, size) = layout(room => {
  let at(size) = block(width: room.width, breakable: false, text(size: size, body))
  let size = size
  while measure(at(size)).height > room.height { size *= 0.94 }
  at(size)
})

#if doc.layout == "slips" {
  let cut = (paint: muted, thickness: 0.4pt, dash: "dashed")
  for four in doc.results.chunks(4) {
    page(paper: "a4", margin: 0mm, grid(
      columns: (105mm, 105mm),
      rows: (148mm, 148mm),
      stroke: (x, y) => (left: if x == 1 { cut }, top: if y == 1 { cut }),
      ..four.map(result => pad(8mm, block(width: 89mm, height: 132mm, fitted(slip(result), 9pt)))),
    ))
  }
} else {
  for result in doc.results {
    page(
      paper: "a4",
      margin: (x: 17mm, top: 16mm, bottom: 20mm),
      footer: text(size: 7.5pt, fill: muted)[#doc.footer #h(1fr) #result.printed],
      fitted(full-page(result), 10pt),
    )
  }
}
