// An arrow in a view, which is dragged along its own direction.

import { THREE } from "./three.js";

const LENGTH = 0.2;
const UP = new THREE.Vector3(0, 1, 0);

export class Arrow extends THREE.Group {
  /** `onDrag(distance, isOver)` gets how far it is from where the drag began. */
  constructor(view, color, onDrag) {
    super();
    const material = new THREE.MeshBasicMaterial({ color, depthTest: false, transparent: true });
    const piece = (geometry, height) => new THREE.Mesh(geometry.translate(0, height * LENGTH, 0), material);
    const grip = piece(new THREE.CylinderGeometry(0.022, 0.022, 0.75 * LENGTH, 6), 0.65);
    this.add(piece(new THREE.CylinderGeometry(0.004, 0.004, 0.8 * LENGTH, 8), 0.4), grip);
    this.add(piece(new THREE.ConeGeometry(0.016, 0.24 * LENGTH, 16), 0.88));
    this.children.forEach((child) => (child.renderOrder = 2));
    Object.assign(this, { direction: UP.clone(), visible: false, isHeld: false });
    grip.visible = false;
    view.scene.add(this);

    // It listens on the canvas's parent, ahead of the view's own turning and clicking.
    const { canvas } = view;
    const isUnder = (event) => this.visible && event.target === canvas && view.caster(event).intersectObject(grip).length;
    canvas.parentNode.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || event.isTaken || !isUnder(event)) return;
      event.isTaken = this.isHeld = true;
      event.stopPropagation();
      const origin = this.position.clone();
      const [from, to] = [-50, 50].map((far) => origin.clone().addScaledVector(this.direction, far));
      const along = (pointer) => {
        const nearest = new THREE.Vector3();
        view.caster(pointer).ray.distanceSqToSegment(from, to, null, nearest);
        return nearest.sub(origin).dot(this.direction);
      };
      const start = along(event);
      const drag = new AbortController();
      const finish = (distance) => {
        drag.abort();
        this.isHeld = false;
        onDrag(distance, true);
      };
      canvas.setPointerCapture(event.pointerId);
      canvas.addEventListener("pointermove", (pointer) => onDrag(along(pointer) - start, false), { signal: drag.signal });
      canvas.addEventListener("pointerup", (pointer) => finish(along(pointer) - start), { signal: drag.signal });
      canvas.addEventListener("pointercancel", () => finish(0), { signal: drag.signal });
    }, true);
  }

  point(direction) {
    this.quaternion.setFromUnitVectors(UP, this.direction.copy(direction));
    return this;
  }
}
