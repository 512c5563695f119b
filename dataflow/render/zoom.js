// Pictures that zoom and pan. One starts as large as fits, but never with a label under MIN_LABEL pixels.
// Zoomed out further than that, it is `distant`, and shows its shape without the labels.
const MIN_LABEL = 11.2, MAX_LABEL = 22, ZOOM_STEP = 1.3;

class Picture {
  static of = new WeakMap(); // by viewport

  constructor(svg) {
    this.svg = svg;
    this.chosen = null; // the reader's own scale
    this.port = Object.assign(document.createElement("div"), { className: "viewport", tabIndex: 0 });
    this.port.setAttribute("aria-label", "Picture: drag or Shift and arrows to pan, + and - to zoom");
    svg.replaceWith(this.controls(), this.port);
    this.port.append(svg);
    Picture.of.set(this.port, this);
    this.listen();
    new ResizeObserver(() => this.resize()).observe(this.port, { box: "border-box" });
  }

  controls() {
    const bar = Object.assign(document.createElement("div"), { className: "zoom" });
    for (const [textContent, title, onclick] of [
      ["−", "Zoom out", () => this.zoom(1 / ZOOM_STEP)],
      ["+", "Zoom in", () => this.zoom(ZOOM_STEP)],
      ["↺", "Reset the zoom", () => { this.chosen = null; this.resize(); }],
    ]) bar.append(Object.assign(document.createElement("button"), { textContent, title, ariaLabel: title, onclick }));
    return bar;
  }

  listen() {
    const { port } = this;
    port.addEventListener("scroll", () => this.pin());
    port.addEventListener("pointermove", (event) => { // a finger scrolls by itself
      if (event.pointerType !== "mouse" || event.buttons !== 1) return;
      port.scrollBy(-event.movementX, -event.movementY);
    });
    port.addEventListener("wheel", (event) => { // a touchpad's pinch comes as Ctrl and the wheel
      if (!event.ctrlKey) return;
      event.preventDefault();
      const box = port.getBoundingClientRect();
      this.zoom(Math.exp(-event.deltaY / 300), event.clientX - box.left, event.clientY - box.top);
    }, { passive: false });
    port.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey) return;
      const pan = { ArrowLeft: [-60, 0], ArrowRight: [60, 0], ArrowUp: [0, -60], ArrowDown: [0, 60] }[event.key];
      const factor = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP }[event.key];
      if (pan && event.shiftKey) port.scrollBy(...pan);
      else if (factor) this.zoom(factor);
    });
  }

  resize() {
    const { svg, port } = this, { width, height } = svg.viewBox.baseVal;
    if (!port.offsetWidth) return;
    this.font ??= [...svg.querySelectorAll("text")]
      .reduce((least, text) => Math.min(least, parseFloat(getComputedStyle(text).fontSize)), 20);
    this.whole = Math.min((port.offsetWidth - 2) / width, (port.offsetHeight - 2) / height);
    this.legible = MIN_LABEL / this.font;
    this.scale = this.chosen ?? Math.max(this.legible, Math.min(this.whole, MAX_LABEL / this.font));
    svg.classList.toggle("distant", this.scale < this.legible);
    Object.assign(svg.style, { width: `${width * this.scale}px`, height: `${height * this.scale}px` });
    this.pin();
  }

  // The pixels on the left that a `.pinned` part keeps as the rest pans; none if it would leave too little room.
  covered() {
    const width = (this.svg.querySelector(".pinned")?.getBBox().width ?? 0) * this.scale;
    return width < 0.6 * this.port.clientWidth ? width : 0;
  }

  pin() {
    const shift = this.covered() ? this.port.scrollLeft / this.scale : 0;
    this.svg.querySelector(".pinned")?.setAttribute("transform", `translate(${shift})`);
  }

  // The point (x, y) of the viewport stays where it is. Zooming out ends when the whole picture shows.
  zoom(factor, x = this.port.clientWidth / 2, y = this.port.clientHeight / 2) {
    const { port, scale } = this, left = port.scrollLeft + x, top = port.scrollTop + y;
    const least = Math.min(this.whole, this.legible), wanted = scale * factor;
    const losesLabels = scale > this.legible && wanted < this.legible; // stop first at the smallest with labels
    this.chosen = losesLabels ? this.legible : Math.max(least, Math.min(wanted, 4 * MAX_LABEL / this.font));
    this.resize();
    port.scrollTo(left * this.scale / scale - x, top * this.scale / scale - y);
  }
}

function sizePictures(root) {
  for (const svg of root.querySelectorAll(".picture > svg")) new Picture(svg);
  for (const port of root.querySelectorAll(".viewport")) Picture.of.get(port).resize();
}
