// Views are functions from the model to descriptions of elements. Applying one
// changes only what differs, so focus, selection and scrolling survive an update.
// A string always becomes a text node: nothing is ever parsed as HTML.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Props */
/** @typedef {{tag: string, props: Props, children: (View | string)[]}} View */
/** @typedef {View | string | false | undefined} Child */

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, View>} */
const shown = new WeakMap();

/**
 * Describes an element. A `key` prop ties it to one item of a list.
 * @param {string} selector a tag and its classes, as in "td.number"
 * @param {Props} props
 * @param {...(Child | Child[])} children
 * @returns {View}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return {
    tag,
    props: { ...props, class: classes.join(" ") || undefined },
    children: children.flat().filter((child) => child !== false && child !== undefined && child !== "")
      .map((child) => /** @type {View | string} */ (child)),
  };
}

/**
 * Makes an element's children match their descriptions.
 * @param {Element} parent
 * @param {(View | string)[]} views
 */
export function patch(parent, views) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const identity = identify(shown.get(node) ?? "");
    spare.get(identity)?.push(node) ?? spare.set(identity, [node]);
  }
  const nodes = views.map((view) => spare.get(identify(view))?.shift() ?? create(parent, view));
  for (const node of [...spare.values()].flat()) node.remove();

  let next = parent.firstChild;
  nodes.forEach((node, i) => {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    update(node, views[i]);
  });
}

/** @param {View | string} view */
const identify = (view) => (typeof view === "string" ? "" : `${view.tag} ${view.props.key ?? ""}`);

/** @param {Element} parent @param {View | string} view @returns {ChildNode} */
function create(parent, view) {
  if (typeof view === "string") return document.createTextNode("");
  return /** @type {Element} */ (document.createElementNS(view.tag === "svg" ? SVG : parent.namespaceURI, view.tag));
}

/** @param {ChildNode} node @param {View | string} view */
function update(node, view) {
  if (typeof view === "string") {
    if (node.nodeValue !== view) node.nodeValue = view;
    return;
  }
  const element = /** @type {HTMLElement} */ (node);
  const before = shown.get(node)?.props ?? {};
  for (const name of Object.keys({ ...before, ...view.props })) {
    const value = view.props[name];
    if (value === before[name] || name === "key") continue;
    if (name.startsWith("on") || name === "value") Object.assign(element, { [name]: value });
    else if (name === "style") element.style.cssText = String(value ?? ""); // the page's policy forbids the attribute
    else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, String(value));
  }
  shown.set(node, view);
  patch(element, view.children);
}
