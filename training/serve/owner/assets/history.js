// The step that takes exports of the sensors' past, and says which of their names is which sensor.
import { h, pill } from "../assets/dom.js";
import { ask, button, card, counted, field, form, hint, input, longList, more, post, select, sentence, suggestions } from "./forms.js";
import { jobPanel, runJob } from "./job.js";

const size = (bytes) => (bytes >= 2 ** 20 ? `${(bytes / 2 ** 20).toFixed(1)} MiB` : `${Math.ceil(bytes / 1024)} KiB`);
let failure = null;

export async function historyStep({ next, redraw }) {
  const history = await ask("history");
  if (!history.is_ours) {
    const said = history.files.length ? `It names ${history.files.join(", ")}.` : "It names no history.";
    return card("History", form(h("p", `Your site.toml was there before set-up began, and stays as it is. ${said}`), "Continue", next));
  }
  const panel = jobPanel(), pairs = new Map(), limit = `${history.most_bytes / 2 ** 30} GiB`;
  const order = select({ "": "As the file shows", day: "Day first", month: "Month first", year: "Year first" }, history.reading.date_order ?? "");
  const decimal = select({ "": "As the file shows", point: "Point: 1.5", comma: "Comma: 1,5" }, history.reading.decimal ?? "");
  const read = () => runJob(panel, "reading", { date_order: order.value || null, decimal: decimal.value || null });
  // The files on the server have changed even if this fails, so the step is drawn anew and then says why.
  const changing = (work) => async () => {
    failure = await work().then(() => null, (error) => error);
    await redraw();
  };
  const add = changing(async () => {
    for (const file of chooser.files) {
      if (file.size > history.most_bytes) throw new Error(`${file.name} is larger than ${limit}; gzip it, or export a shorter time`);
      await upload(file, panel);
    }
    await read();
  });
  const chooser = h("input", { type: "file", multiple: true, onchange: () => element.attempt(add) });
  const fileRow = (file) => h(".row.spread.line",
    h("span", h("span.name", file.name), " ", h("span.muted.small", size(file.bytes)), " ", file.is_read ? pill("read", "good") : pill("not read", "warning")),
    button("Remove", changing(() => post("exports/remove", { name: file.name }).then(read))));
  const applyPairs = () => (pairs.size ? post("pairs", Object.fromEntries(pairs)) : Promise.resolve());
  const reading = more("How dates and numbers are written", h(".pair", field("Dates such as 01/02/2026", order), field("Decimal mark", decimal)));
  reading.open = Boolean(failure && /date_order|decimal/.test(failure.message));
  const element = form([
    field("Add files", chooser, `CSV, Excel or Parquet, or Home Assistant's database; gzipped too. Up to ${limit} each. They stay on the machine that runs kith serve.`),
    history.files.length > 0 && [h(".rows", history.files.map(fileRow)), reading],
    panel,
    history.exported.length > 0 && pairing(history, pairs),
  ], history.files.length ? "Continue" : "Continue with no history", () => applyPairs().then(next),
  history.files.length > 0 && button("Read again", changing(() => applyPairs().then(read))));
  if (failure) element.attempt(() => Promise.reject(failure));
  failure = null;
  return card("Do you have their history?",
    h("p", "With a few weeks of it, Kithwatch knows what is normal from the first day. Without, it starts by recording, and learns as the days go by."),
    hint("In Home Assistant, open History, choose your areas and the longest time, and take Download data from the menu."),
    element);
}

function pairing({ exported, pairs: sensors }, edits) {
  if (!sensors.length) return h("p.notice", `The files have ${counted(exported.length, "sensor")}. To give them rooms, go back to Sensors.`);
  const matched = sensors.filter((sensor) => sensor.exported).length;
  const isDoubted = (sensor) => !sensor.is_sure || sensor.doubts.length > 0;
  const row = (sensor) => {
    const name = input(edits.get(sensor.name) ?? sensor.exported, {
      list: "exported", placeholder: "no history", "aria-label": `${sensor.name} in the files`, oninput: () => edits.set(sensor.name, name.value),
    });
    return h(".line", h("span", h("span.name", sensor.name), " ", sensor.exported && !sensor.is_sure && pill("a guess", "warning")), name,
      sensor.doubts.map((doubt) => h("p.doubt.small", sentence(doubt))));
  };
  const list = more("Which is which", h(".with-names",
    longList(sensors.toSorted((a, b) => isDoubted(b) - isDoubted(a)), (sensor) => `${sensor.name} ${sensor.exported}`, row,
      h(".line.head", h("span", "On the broker"), h("span", "In the files"))), suggestions("exported", exported)));
  list.open = sensors.some((sensor) => sensor.exported && isDoubted(sensor)) || matched < Math.min(sensors.length, exported.length);
  const unused = exported.length - matched;
  return [h(`p.notice.${matched ? "" : "warning"}`, `The files have a history for ${matched} of ${counted(sensors.length, "sensor")}.`,
    unused > 0 && ` They also have ${counted(unused, "name")} that no sensor goes by, which will be left out.`), list];
}

/** Not `fetch`, which cannot tell how far it has got. */
function upload(file, panel) {
  const bar = h("progress", { max: file.size || 1, value: 0 }), request = new XMLHttpRequest();
  panel.replaceChildren(h("span", { role: "status" }, `Uploading ${file.name}`), bar);
  request.open("PUT", `api/owner/exports?${new URLSearchParams({ name: file.name })}`);
  request.setRequestHeader("x-kithwatch", "1");
  request.responseType = "json";
  request.upload.onprogress = ({ loaded }) => (bar.value = loaded);
  return new Promise((resolve, reject) => {
    request.onloadend = () => (request.status === 200 ? resolve() : reject(new Error(request.response?.error ?? `the upload of ${file.name} was cut short`)));
    request.send(file);
  });
}
