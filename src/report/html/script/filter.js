// Filters steps by thread and by variable.

/**
 * The query `forks` also matches `forks[1]`, and `next` matches that field of every object.
 * @param {string} query
 * @param {string} variable
 */
function matchesVariable(query, variable) {
  const isInside = variable.startsWith(`${query}.`) || variable.startsWith(`${query}[`);
  return variable === query || isInside || variable.endsWith(`.${query}`);
}

/**
 * Tests whether a step reads, writes or creates the variable. An incomplete name matches as a substring.
 * @param {Timeline} timeline
 * @param {string} query
 * @returns {(delta: Timeline["deltas"][0]) => boolean}
 */
function createAccessFilter(timeline, query) {
  const names = [...timeline.cells.map(([, , , variable]) => variable), ...timeline.variables];
  const isCompleteName = names.some((variable) => matchesVariable(query, variable));
  /** @param {string} variable */
  const matches = (variable) => (isCompleteName ? matchesVariable(query, variable) : variable.includes(query));
  const cells = timeline.cells.map(([, , , variable]) => matches(variable));
  const variables = timeline.variables.map(matches);
  return ([, , , updates, accessed]) =>
    accessed.some((variable) => variables[variable]) ||
    updates.some((cell, index) => index % 2 === 0 && cells[Number(cell)] && updates[index + 1] !== null);
}

/**
 * The steps that pass both filters. Step 0, the initial state, is always included.
 * @param {Timeline} timeline
 * @param {Set<string>} threads An empty set selects all threads.
 * @param {string} variable
 */
function filterSteps(timeline, threads, variable) {
  const accessesVariable = variable === "" ? () => true : createAccessFilter(timeline, variable);
  const steps = [0];
  for (let step = 1; step < timeline.deltas.length; step++) {
    const delta = timeline.deltas[step];
    const [thread] = delta;
    if ((threads.size === 0 || threads.has(timeline.threads[Number(thread)])) && accessesVariable(delta)) steps.push(step);
  }
  return steps;
}

/**
 * The index of the last element of the sorted array `steps` that is at most `step`.
 * @param {number[]} steps
 * @param {number} step
 */
function findFloorIndex(steps, step) {
  let [low, high] = [0, steps.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (steps[middle] <= step) low = middle;
    else high = middle - 1;
  }
  return low;
}
