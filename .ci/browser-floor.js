// ESLint rules that refuse what the oldest supported browsers lack, by MDN's compatibility data.

import { createRequire } from "node:module";

const { api, css, javascript } = createRequire(import.meta.url)("@mdn/browser-compat-data");

// labsite/static/labsite/old-browser.js tells the users of older ones.
const FLOOR = { chrome: 100, firefox: 115, safari: 15.4 };
const INTERFACES = { document: "Document", navigator: "Navigator", window: "Window" };

/** The first browser of the floor that lacks this feature, as in "safari 15.4". */
function lacking(feature) {
  const support = feature?.__compat?.support;
  if (!support) return undefined;
  const has = (floor) => (s) =>
    !(s.flags || s.prefix || s.alternative_name) &&
    version(s.version_added) <= floor &&
    !(version(s.version_removed) <= floor);
  const found = Object.entries(FLOOR).find(([name, floor]) => ![support[name]].flat().some(has(floor)));
  return found?.join(" ");
}

const version = (text) => parseFloat(String(text).replace("≤", ""));

/** A script does not say of which type a value is, so a method passes if any type had it. */
const methods = new Map();
for (const type of [api, javascript.builtins, javascript.builtins.Intl].flatMap(Object.values)) {
  for (const [name, feature] of Object.entries(type)) {
    const status = feature.__compat?.status;
    if (!status?.standard_track || status.experimental || status.deprecated) continue;
    if (!methods.has(name) || !lacking(feature)) methods.set(name, feature);
  }
}

function reporter(context, advice) {
  return (node, name, feature) => {
    const browser = lacking(feature);
    if (browser) context.report({ node, message: `${name} is not in ${browser}. ${advice}` });
  };
}

const scripts = {
  create(context) {
    const check = reporter(context, 'Do without it, or test for it with ?. or "in".');
    const isTestedFor = (name) => context.sourceCode.text.includes(`"${name}" in `);
    return {
      "MemberExpression[computed=false]"(node) {
        const { object, property: { name }, parent } = node;
        if ((parent.optional && node === (parent.callee ?? parent.object)) || isTestedFor(name)) return;
        const type = api[INTERFACES[object.name] ?? object.name] ?? javascript.builtins[object.name];
        if (type) check(node, name, type[`${name}_static`] ?? type[name]);
        else if (parent.callee === node) check(node, name, methods.get(name));
      },
      Program(node) {
        for (const { name, references } of context.sourceCode.getScope(node).variables) {
          if (!references.length || isTestedFor(name)) continue;
          check(references[0].identifier, name, api[name] ?? api.Window[name] ?? javascript.builtins[name]);
        }
      },
      StaticBlock: (node) => check(node, "static {}", javascript.classes.static.initialization_blocks),
      "Literal[regex.pattern=/\\(\\?<[=!]/]": (node) =>
        check(node, "A lookbehind", javascript.regular_expressions.lookbehind_assertion),
    };
  },
};

const styles = {
  create(context) {
    const check = reporter(context, "Do without it, give a fallback first, or use @supports.");
    const above = (node) => context.sourceCode.getAncestors(node);
    const declarationOf = (node) => [...above(node), node].findLast(({ type }) => type === "Declaration");

    function isGuarded(node) {
      if (above(node).some(({ type, name }) => type === "Atrule" && name === "supports")) return true;
      const own = declarationOf(node);
      const siblings = own ? (context.sourceCode.getParent(own).children ?? []) : [];
      const earlier = siblings.slice(0, siblings.indexOf(own));
      return earlier.some(({ property }) => [own.property, `-webkit-${own.property}`].includes(property));
    }

    const visit = (describe) => (node) => isGuarded(node) || check(node, ...describe(node));
    const selector = visit(({ name }) => [`:${name}`, name.startsWith("-") ? null : css.selectors[name]]);
    const units = { d: "dynamic", l: "large", s: "small" };
    return {
      Atrule: visit(({ name }) => [`@${name}`, css["at-rules"][name]]),
      PseudoClassSelector: selector,
      PseudoElementSelector: selector,
      "Rule Rule": visit(() => ["Nesting", css.selectors.nesting]),
      FeatureRange: visit(() => ["A range", css["at-rules"].media.range_syntax]),
      "Rule Declaration": visit(({ property }) => [property, css.properties[property]]),
      "Declaration Identifier": visit((node) => {
        const property = css.properties[declarationOf(node).property];
        return [node.name, lacking(property) ? null : property?.[node.name]];
      }),
      Function: visit(({ name }) => [`${name}()`, css.types[name] ?? css.types.color[name]]),
      Dimension: visit(({ unit }) => [
        unit,
        /^[dls]v/.test(unit) ? css.types.length[`viewport_percentage_units_${units[unit[0]]}`] : css.types.length[unit],
      ]),
    };
  },
};

export default { rules: { scripts, styles } };
