// Connects the clicks and keys, and draws the first view.

/** A click on code or on a picture leads to the source line or the kernel behind it. */
function openWhatIsBehind(target) {
  const { line, dispatch } = target.closest("[data-line], [data-dispatch]")?.dataset ?? {};
  const kernel = dispatch && data.kernels.find((each) => each.function === dispatch);
  if (kernel) go({ view: "kernels", kernel: kernel.name });
  else if (line) follow(Number(line));
}

function pressKey(event) {
  const isTyping = event.target.matches("#find, select");
  const isFind = event.key === "f" && (event.ctrlKey || event.metaKey);
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (isTyping || event.defaultPrevented) return;
  if (isFind || (event.key === "/" && !isShortcut(event))) {
    event.preventDefault();
    byId("find").select();
    byId("find").focus();
  } else if (direction && !isShortcut(event) && state.view === "passes") {
    event.preventDefault(); // or the slider would take a step of its own
    stepBy(direction, event.shiftKey);
  }
}

let isSliding = false; // one drag of the slider is one step in the history

function slide({ target }) {
  go({ pass: PLACES.pass[target.valueAsNumber] }, { replaces: isSliding });
  isSliding = true;
}

if (!data.comparison) byId("tabs").querySelector("[data-view=compare]").remove();
for (const tab of byId("tabs").children) tab.onclick = () => go({ view: tab.dataset.view });
byId("previous").onclick = () => stepBy(-1);
byId("next").onclick = () => (step() < lastStep ? stepBy(1) : go({ view: "kernels" }));
having(byId("slider"), { oninput: slide, onchange: () => (isSliding = false) });
byId("unfollow").onclick = () => go({ line: null });
byId("theme").onclick = switchTheme;

byId("find").oninput = ({ target }) => go({ find: target.value }, { replaces: true });
byId("find").onkeydown = pressKeyInSearch;
byId("earlier").onclick = () => stepThroughMatches(-1);
byId("later").onclick = () => stepThroughMatches(1);
byId("follow-match").onclick = () => follow(matchedLine());

// Selecting text is no click.
addEventListener("click", ({ target }) => getSelection().isCollapsed && openWhatIsBehind(target));
addEventListener("keydown", pressKey);
addEventListener("popstate", returnToAddress);

byId("file").textContent = data.file;
document.title = `${data.file} · tinyiree`;
returnToAddress();
