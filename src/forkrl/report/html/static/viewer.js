function readCases() {
  return JSON.parse(byId("cases").textContent).map((entry, index) => {
    const asked = entry.messages.findLast((message) => message.role === "user") ?? entry.messages.at(-1);
    entry.index = index;
    entry.title ??= [...asked.content.slice(0, 400)].slice(0, 199).join("");
    entry.texts = [
      entry.title, entry.prompt_id, entry.reference,
      ...entry.messages.map((message) => message.content), ...entry.criteria.map(([text]) => text),
    ];
    for (const answer of entry.answers) answer.text = answer.pieces.map(([text]) => text).join("");
    return entry;
  });
}

function questionOf(entry) {
  const turn = (role, text) =>
    el("div", { class: "turn" }, el("span", { class: "role" }, role), el("p", { dir: "auto" }, text));
  return [
    el("p", { class: "source" }, [entry.group, entry.prompt_id].filter(Boolean).join(" · ")),
    entry.messages.map(({ role, content }) => turn(role, content)),
    entry.reference && turn("reference", entry.reference),
  ];
}

function rubricRow([text, weight], criterion, columns, onclick) {
  const marks = columns.map(({ answer, verdicts }) => {
    const [met] = verdicts.criteria[criterion] ?? [];
    const { name, sign, tone } =
      met == null ? { name: "Not graded", sign: "·", tone: "dim" } : criterionOutcome(weight, met);
    const disputed = verdicts.disputed_criteria.includes(criterion);
    const label = `${answer.label}: ${name}${disputed ? ", graders disagree" : ""}`;
    return el("span", { class: disputed ? `${tone} disputed` : tone, role: "img", "aria-label": label, title: label }, sign);
  });
  const points = `${weight > 0 ? "+" : ""}${Number(weight.toPrecision(3))}`;
  return el(
    "div", { role: "option", onclick },
    el("span", { class: weight < 0 ? "points bad" : "points" }, points),
    el("span", { class: "criterion", dir: "auto" }, text),
    el("span", { class: "marks" }, marks),
  );
}

class Viewer {
  constructor() {
    Object.assign(this, { cases: readCases(), swaps: [], criterion: -1, columns: [] });
    this.buildControls();
    rove(byId("prompts"), "[role=option]");
    rove(byId("rubric"), "[role=option]");
    addEventListener("keydown", (event) => this.onKey(event));
    addEventListener("hashchange", () => this.followLink());
    this.refresh();
    this.followLink();
  }

  buildControls() {
    const answers = this.cases.flatMap((entry) => entry.answers);
    const gradings = answers.flatMap((answer) => answer.gradings);
    const offer = (id, values, all) => {
      fill(byId(id), all && new Option(all, ""), values.map((value) => new Option(value, value)));
      byId(id).parentNode.hidden = values.length < 2;
    };
    const methodsOf = (answer) => distinct(answer.gradings.map((grading) => grading.method)).sort();
    const compared = gradings.some((grading) => grading.disagreement != null);
    offer("run", distinct(answers.map((answer) => answer.run)), "All");
    offer("group", distinct(this.cases.map((entry) => entry.group)), "All");
    offer("grader", distinct(gradings.map((grading) => grading.grader)));
    offer("method", answers.map(methodsOf).find((methods) => methods.length > 1) ?? []);
    if (!compared) {
      const option = byId("sort").querySelector("[value=disagreement]");
      Object.assign(option, { disabled: true, text: "Graders disagree (needs two)" });
    }
    fill(byId("legend"), Object.keys(STATES).map(stateTag), compared && el("span", {}, "≠ graders disagree"));
    for (const id of ["search", "sort", "run", "group"]) byId(id).addEventListener("input", () => this.refresh());
    for (const id of ["grader", "method"]) byId(id).addEventListener("input", () => this.refresh(this.entry));
  }

  refresh(keep) {
    const values = ["sort", "run", "group", "grader", "method"].map((id) => [id, byId(id).value]);
    this.view = { ...Object.fromEntries(values), pattern: searchPattern(byId("search").value) };
    this.hits = rank(this.cases, this.view);
    fill(byId("prompts"), this.hits.map((hit, at) => promptRow(hit, this.view, () => this.choose(at))));
    byId("found").textContent = `${number(this.hits.length)} of ${number(this.cases.length)}`;
    this.open(Math.max(0, this.hits.findIndex((hit) => hit.entry === keep)));
  }

  choose(at) {
    if (!this.hits[at]) return;
    this.open(at);
    history.replaceState(null, "", `#responses/${encodeURIComponent(this.entry.key)}`);
  }

  followLink() {
    const entry = this.cases.find(({ key }) => location.hash === `#responses/${encodeURIComponent(key)}`);
    if (!entry) return;
    for (const id of ["search", "run", "group"]) byId(id).value = "";
    this.refresh(entry);
    byId("responses").scrollIntoView();
  }

  async open(at) {
    const entry = this.hits[at]?.entry;
    if (entry !== this.entry) this.criterion = -1;
    Object.assign(this, { at, entry });
    markChosen(byId("prompts").children, at, "aria-selected");
    reveal(byId("prompts"), byId("prompts").children[at]);
    byId("answers").ariaBusy = true;
    if (entry) entry.verdicts ??= await unpack(byId(`verdicts-${entry.index}`));
    if (entry !== this.entry) return;
    byId("answers").ariaBusy = false;
    fill(byId("question"), entry ? questionOf(entry) : el("p", { class: "dim" }, "Nothing matches."));
    byId("question").scrollTop = byId("rubric").scrollTop = 0;
    this.draw(entry ? columnsOf(this.hits[this.at], this.swaps) : []);
  }

  draw(answers) {
    const onUnit = (column, unit) => column.show({ criterion: this.criterion, unit });
    this.columns = answers.map((answer, slot) => {
      const onSwap = (label) => {
        this.swaps[slot] = label;
        this.draw(answers.with(slot, this.entry.answers.find((other) => other.label === label)));
        this.columns[slot].node.querySelector("select").focus();
      };
      return new Column(this.entry, answer, this.view, { onSwap, onUnit });
    });
    fill(byId("answers"), this.columns.map((column) => column.node));
    const rows = (this.entry?.criteria ?? []).map((criterion, index) =>
      rubricRow(criterion, index, this.columns, () => this.light(index === this.criterion ? -1 : index)),
    );
    fill(byId("rubric"), rows);
    byId("rubric-key").textContent = answers.map((answer) => answer.label).join(" · ");
    this.light(this.criterion);
    this.highlight();
  }

  light(criterion) {
    this.criterion = criterion;
    markChosen(byId("rubric").children, criterion, "aria-selected");
    for (const column of this.columns) column.show({ criterion });
  }

  highlight() {
    const found = new Highlight();
    for (const pane of [byId("question"), byId("rubric"), ...this.columns.map((column) => column.text)]) {
      const ranges = findRanges(pane, this.view.pattern);
      ranges.forEach((range) => found.add(range));
      reveal(pane, ranges[0]);
    }
    CSS.highlights.set("found", found);
  }

  onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.target === byId("search") && event.key === "Enter") byId("prompts").children[this.at]?.focus();
    if (event.target.matches("input, select")) return;
    const action = {
      "/": () => byId("search").focus(),
      j: () => this.choose(this.at + 1),
      k: () => this.choose(this.at - 1),
      Escape: () => this.light(-1),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}

if (byId("cases")) new Viewer();
