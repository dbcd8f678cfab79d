export const podShapes = {};
