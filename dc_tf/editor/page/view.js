// A 3D view in a canvas. All views share one WebGL context, so a mesh or texture goes to the GPU once.

import { OrbitControls, THREE } from "./three.js";

const FIELD_OF_VIEW = 24; // Degrees.
const LOOK_FROM = new THREE.Vector3(-0.55, 0.38, 1).normalize(); // A shape shows its front and a side.
const CLICK = 5; // Pixels that the pointer may stray in a click.

let renderer = null;
try {
  renderer = new THREE.WebGLRenderer({ antialias: true, alpha: true });
  renderer.localClippingEnabled = true;
} catch {
  // Without WebGL each view says so, and the controls still work.
}

export class View {
  /** `onClick(part, point)` gets the name of the part that was clicked, and where. */
  constructor(canvas, { turns = true, onClick = () => {} } = {}) {
    Object.assign(this, { canvas, content: new THREE.Group(), radius: 0.7, isDue: false });
    canvas.view = this;
    this.camera = new THREE.PerspectiveCamera(FIELD_OF_VIEW, 1, 0.05, 100);
    const lamp = new THREE.DirectionalLight("white", 1.7);
    lamp.position.set(1, 1.5, 1.5);
    this.camera.add(lamp, lamp.target);
    this.scene = new THREE.Scene().add(this.camera, this.content, new THREE.HemisphereLight("white", "#9a9aa4", 1.7));
    if (turns) {
      this.orbit = Object.assign(new OrbitControls(this.camera, canvas), { minDistance: 0.3, maxDistance: 30 });
      this.orbit.addEventListener("change", () => this.draw());
    }
    let down = null;
    canvas.addEventListener("pointerdown", (event) => (down = event.button === 0 ? event : null));
    canvas.addEventListener("pointerup", (event) => {
      const isClick = down && Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < CLICK;
      const hit = isClick && this.hit(event);
      if (hit) onClick(hit.object.parent.name, hit.point);
      down = null;
    });
    this.resizing = new ResizeObserver(() => this.draw());
    this.resizing.observe(canvas);
    renderer?.domElement.addEventListener("webglcontextrestored", (this.redraw = () => this.draw()));
  }

  dispose() {
    this.resizing.disconnect();
    renderer?.domElement.removeEventListener("webglcontextrestored", this.redraw);
  }

  show(content) {
    this.scene.remove(this.content).add((this.content = content));
    this.draw();
  }

  /** Points the camera at the content, with `room` times its size in view. */
  frame(room) {
    const { center, radius } = new THREE.Box3().setFromObject(this.content).getBoundingSphere(new THREE.Sphere());
    const distance = (room * (radius > 0 ? radius : 1)) / Math.tan(THREE.MathUtils.degToRad(FIELD_OF_VIEW / 2));
    this.camera.position.copy(center).addScaledVector(LOOK_FROM, distance);
    this.camera.lookAt(center);
    this.orbit?.target.copy(center);
    this.draw();
  }

  hit(pointer) {
    return this.caster(pointer).intersectObject(this.content)[0];
  }

  caster({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    const caster = new THREE.Raycaster();
    caster.params.Points.threshold = 0.015;
    this.update();
    caster.setFromCamera({ x: (2 * (clientX - left)) / width - 1, y: 1 - (2 * (clientY - top)) / height }, this.camera);
    return caster;
  }

  update() {
    this.camera.aspect = this.canvas.clientWidth / this.canvas.clientHeight;
    this.camera.zoom = Math.min(1.25 * this.camera.aspect, 1);
    this.camera.updateProjectionMatrix();
    this.scene.updateMatrixWorld();
  }

  /** Draws in the next frame. Nothing is drawn while nothing changes. */
  draw() {
    if (this.isDue) return;
    this.isDue = true;
    requestAnimationFrame(() => {
      this.isDue = false;
      const { canvas } = this;
      const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
      if (!width || !height) return;
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
      const context = canvas.getContext("2d");
      context.clearRect(0, 0, width, height);
      if (!renderer) {
        Object.assign(context, { font: `${13 * devicePixelRatio}px sans-serif`, textAlign: "center" });
        return context.fillText("The view needs WebGL 2", width / 2, height / 2, width);
      }
      if (renderer.domElement.width !== width || renderer.domElement.height !== height) renderer.setSize(width, height, false);
      this.update();
      renderer.render(this.scene, this.camera);
      context.drawImage(renderer.domElement, 0, 0);
    });
  }
}
