const STATES = {
  needed: { sign: "✓", name: "needed and correct" },
  unneeded: { sign: "○", name: "unneeded" },
  repeated: { sign: "↻", name: "repeated" },
  incorrect: { sign: "✕", name: "incorrect" },
  unconfirmed: { sign: "?", name: "needed, unconfirmed" },
};
const CORRECTNESS = { uncertain: "cannot be confirmed", no_claim: "makes no claim" };
const NO_VERDICTS = { criteria: [], units: [], disputed_criteria: [], disputed_units: [] };

const stateTag = (state) =>
  el("span", { class: `marked ${state}`, "data-sign": STATES[state].sign }, STATES[state].name);

// Meeting a criterion with negative points is the bad outcome.
function criterionOutcome(weight, met) {
  const good = met === weight >= 0;
  const name = weight >= 0 ? (met ? "Met" : "Not met") : met ? "Fault present" : "Fault avoided";
  return { name, sign: good ? "✓" : weight >= 0 ? "–" : "✕", tone: good ? "good" : weight >= 0 ? "dim" : "bad" };
}

function creditFact(credit, threshold) {
  if (credit === 0) return "no credit";
  return `credit ${credit.toFixed(2)}${threshold == null ? "" : `, threshold ${threshold.toFixed(2)}`}`;
}

function unitList(units) {
  return `unit${units.length > 1 ? "s" : ""} ${units.map((unit) => unit + 1).join(", ")}`;
}

// One response: its scores, its text with each unit marked, and a note on whatever the reader chose.
class Column {
  constructor(entry, answer, view, { onSwap, onUnit }) {
    Object.assign(this, { entry, answer, grading: gradingOf(answer, view) });
    this.all = entry.verdicts[entry.answers.indexOf(answer)];
    this.verdicts = this.all[answer.gradings.indexOf(this.grading)] ?? NO_VERDICTS;
    this.units = [];
    const pieces = answer.pieces.map(([text, unit]) => (unit == null ? text : this.unitSpan(text, unit, onUnit)));
    this.text = el("div", { class: "text scroll", dir: "auto" }, pieces);
    this.note = el("div", { class: "note scroll", "aria-live": "polite" });
    const header = el("header", {}, this.chooser(onSwap), this.scores(view), this.strip());
    this.node = el("article", { class: "pane answer", "aria-label": answer.label }, header, this.text, this.note);
    rove(this.text, ".unit");
  }

  unitSpan(text, unit, onUnit) {
    const [state] = this.verdicts.units[unit] ?? [];
    const disputed = this.verdicts.disputed_units.includes(unit) ? " disputed" : "";
    const attributes = {
      class: state ? `unit marked ${state}${disputed}` : "unit",
      role: "button",
      title: `Unit ${unit + 1}: ${STATES[state]?.name ?? "not judged"}`,
      "data-sign": STATES[state]?.sign,
      onclick: () => onUnit(this, unit),
    };
    return (this.units[unit] = el("span", attributes, text));
  }

  chooser(onSwap) {
    const { answer, entry } = this;
    const options = entry.answers.map(({ label }) => new Option(label, label, false, label === answer.label));
    const onchange = (event) => onSwap(event.target.value);
    const units = counted(this.units.length, "unit");
    const size = answer.gradings.length ? `${units} · ${number(answer.gradings[0].n_chars)} chars` : units;
    return el(
      "div", { class: "chooser" },
      el("select", { "aria-label": "Response shown", title: answer.response_id, onchange }, options),
      el("span", { class: "dim" }, size, answer.cut && el("b", { title: "Cut at the length cap" }, " · cut")),
    );
  }

  scores(view) {
    const { grading } = this;
    if (!grading) return el("p", { class: "status dim" }, `No such grade from ${view.grader}.`);
    if (failed(grading)) {
      const cause = `${FAILURES[grading.status] ?? "no grade came back"} (${grading.status}). It has no score.`;
      return el("p", { class: "status failed" }, el("b", {}, "⚠ Grade failed: "), cause, el("q", {}, grading.detail));
    }
    const figures = { Precision: grading.precision, Recall: grading.recall, F1: grading.f1 };
    return el(
      "dl", { class: "scores" },
      Object.entries(figures).map(([name, share]) => el("div", {}, el("dt", {}, name), el("dd", {}, percent(share)))),
    );
  }

  strip() {
    const cells = this.verdicts.units.map(([state]) => el("i", { class: state }));
    return cells.length > 0 && el("div", { class: "strip", "aria-hidden": "true" }, cells);
  }

  suppliedBy(unit) {
    return this.verdicts.criteria.flatMap(([met, units], index) => (met && units?.includes(unit) ? [index] : []));
  }

  show({ criterion = -1, unit = -1 }) {
    const [met, units] = this.verdicts.criteria[criterion] ?? [];
    const lit = met && units ? units : [];
    this.units.forEach((span, index) => span.classList.toggle("lit", lit.includes(index)));
    this.text.classList.toggle("lighting", lit.length > 0);
    markChosen(this.units, unit, "aria-pressed");
    fill(this.note, unit >= 0 ? this.unitNote(unit) : criterion >= 0 ? this.criterionNote(criterion) : this.tally());
    reveal(this.text, this.units[unit] ?? this.text.querySelector(".lit"));
  }

  tally() {
    if (this.grading?.status === "empty") return el("p", { class: "dim" }, "The response is empty, so it scores 0.");
    const states = this.verdicts.units.map(([state]) => state);
    const counts = Object.keys(STATES).filter((state) => states.includes(state)).map((state) => {
      const n = states.filter((other) => other === state).length;
      return el("span", { class: state }, el("b", {}, `${STATES[state].sign} ${n} `), state, " ");
    });
    return counts.length > 0 && el("p", { class: "tally" }, counts);
  }

  criterionNote(criterion) {
    const [text, weight] = this.entry.criteria[criterion];
    const lines = this.eachGrader(this.verdicts.disputed_criteria.includes(criterion), ({ criteria }) => {
      if (!criteria[criterion]) return null;
      const [met, units, whole, reason] = criteria[criterion];
      const { name, sign, tone } = criterionOutcome(weight, met);
      let where = "";
      if (met && whole) where = " by the response as a whole";
      else if (met && units?.length) where = ` by ${unitList(units)}`;
      else if (met && units && weight > 0) where = ", but no unit was named";
      return [el("b", { class: tone }, `${sign} ${name}`), where, reason && el("q", {}, reason)];
    });
    return lines.length > 0 && [el("p", { class: "asked" }, text), lines];
  }

  unitNote(unit) {
    const lines = this.eachGrader(this.verdicts.disputed_units.includes(unit), ({ units }, { threshold }) => {
      if (!units[unit]) return null;
      const [state, necessary, correctness, credit, reason] = units[unit];
      const facts = [
        credit != null && creditFact(credit, threshold),
        state === "incorrect" && (necessary ? "otherwise needed" : "also unneeded"),
        CORRECTNESS[correctness],
      ];
      return [stateTag(state), facts.filter(Boolean).map((fact) => ` · ${fact}`), reason && el("q", {}, reason)];
    });
    const supplied = this.suppliedBy(unit).map((index) => el("li", {}, this.entry.criteria[index][0]));
    const attributed = this.grading?.method === "credit" && lines.length > 0;
    return [
      el("p", { class: "dim" }, `Unit ${unit + 1} of ${this.units.length}`, !lines.length && ": not judged"),
      lines,
      attributed && el("p", { class: "dim" }, supplied.length ? "It supplies:" : "It supplies no criterion."),
      supplied.length > 0 && el("ul", {}, supplied),
    ];
  }

  // The chosen grader's verdict first, then that of any other grader with the same method.
  eachGrader(disputed, describe) {
    const peerClass = disputed ? "verdict peer" : "verdict peer agrees";
    const peers = this.answer.gradings.filter((g) => g !== this.grading && g.method === this.grading?.method);
    return [this.grading, ...peers].filter(Boolean).flatMap((grading) => {
      const line = describe(this.all[this.answer.gradings.indexOf(grading)], grading);
      const name = peers.length > 0 && el("span", { class: "grader" }, `${grading.grader}: `);
      return line ? [el("p", { class: grading === this.grading ? "verdict" : peerClass }, name, line)] : [];
    });
  }
}
