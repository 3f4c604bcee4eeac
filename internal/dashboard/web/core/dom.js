// Describes elements, and changes the document to match. An element that stays
// is never replaced, so focus, scroll, selections and typing survive an update.
// Whatever is not made by h() becomes a text node.

/** @typedef {Spec | string | number | false | null | undefined | Children} Child */
/** @typedef {{[index: number]: Child, length: number}} Children */
/** @typedef {Record<string, string | number>} Style */
/** @typedef {Record<string, string | number | boolean | null | undefined | Style | ((event: never) => void)>} Props */

class Spec {
  /** @param {string} tag @param {Props} props @param {Child[]} children */
  constructor(tag, props, children) {
    this.tag = tag;
    this.props = props;
    this.children = children;
  }
}

/**
 * @param {string} selector A tag with its classes, such as "p.muted".
 * @param {Props} props Attributes, `on…` handlers, a `style` and, in a list, a `key`.
 * @param {...Child} children
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split('.');
  if (props.class) classes.push(String(props.class));
  return new Spec(tag, classes.length ? { ...props, class: classes.join(' ') } : props, children);
}

/** What each node was last drawn from. @type {WeakMap<Node, {key: string, props: Props}>} */
const drawn = new WeakMap();

/**
 * Children without a key go by their place, which an absent one keeps.
 * @param {Child} child @param {string} place @param {Map<string, Spec | string>} into
 */
function flatten(child, place, into) {
  if (Array.isArray(child)) {
    child.forEach((inner, i) => flatten(inner, `${place}.${inner instanceof Spec ? inner.props.key ?? i : i}`, into));
  } else if (child instanceof Spec) {
    into.set(`${place} ${child.tag}`, child);
  } else if (child || child === 0) {
    into.set(place, String(child));
  }
  return into;
}

/** @param {Element} parent @param {Child} children */
export function patch(parent, children) {
  const wanted = flatten(children, '', new Map());
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key;
    if (key !== undefined && wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, spec] of wanted) {
    const node = kept.get(key) ?? create(parent, spec);
    update(node, key, spec);
    // Moving a node would take its focus, so the others move around it.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Element} parent @param {Spec | string} spec */
function create(parent, spec) {
  if (typeof spec === 'string') return document.createTextNode(spec);
  const isShape = spec.tag === 'svg' || parent instanceof SVGElement;
  return isShape ? document.createElementNS('http://www.w3.org/2000/svg', spec.tag) : document.createElement(spec.tag);
}

/** @param {ChildNode} node @param {string} key @param {Spec | string} spec */
function update(node, key, spec) {
  if (typeof spec === 'string') {
    if (node.nodeValue !== spec) node.nodeValue = spec;
    drawn.set(node, { key, props: {} });
    return;
  }
  const element = /** @type {HTMLElement} */ (node);
  const before = drawn.get(node)?.props ?? {};
  patch(element, spec.children); // first, since a select's value needs its options
  for (const name in { ...before, ...spec.props }) {
    if (name !== 'key' && before[name] !== spec.props[name]) set(element, name, spec.props[name]);
  }
  drawn.set(node, { key, props: spec.props });
}

/** @param {HTMLElement} element @param {string} name @param {Props[string]} value */
function set(element, name, value) {
  if (name === 'style') {
    for (const [property, text] of Object.entries(value ?? {})) element.style.setProperty(property, String(text));
  } else if (name.startsWith('on')) {
    Reflect.set(element, name, value);
  } else if (name === 'value' && element.matches('input, select')) {
    if (element !== document.activeElement) Reflect.set(element, name, value);
  } else if (value === false || value == null) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? '' : String(value));
  }
}
