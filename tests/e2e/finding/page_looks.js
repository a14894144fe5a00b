// What is wrong with how the page looks now: text below WCAG AA's contrast, anything wider than the window, and
// anything that may scroll and that the keyboard cannot reach.
(() => {
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const linear = (value) => (value <= 10.31 ? value / 255 / 12.92 : ((value / 255 + 0.055) / 1.055) ** 2.4);
  const luminance = ([red, green, blue]) => 0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue);
  const faults = new Set();
  const TAB_STOPS = '[tabindex="0"], a, button, input, summary';

  function ground(node) {
    const colour = channels(getComputedStyle(node).backgroundColor);
    return colour[3] === 0 ? ground(node.parentElement) : colour;
  }

  function judge(node, part) {
    const style = getComputedStyle(node, part);
    const colours = [channels(style.color), ground(node)];
    const [dark, light] = colours.map(luminance).sort((a, b) => a - b);
    const ratio = (light + 0.05) / (dark + 0.05);
    const name = `${node.tagName}.${node.className}${part ?? ""}`;
    if (ratio < 4.5) faults.add(`${name} has a contrast of ${ratio.toFixed(2)}`);
    if (colours.some((colour) => colour[3] < 1)) faults.add(`${name} is translucent`);
  }

  for (const node of document.querySelectorAll("body *")) {
    if (!node.checkVisibility()) continue;
    if (getComputedStyle(node).opacity !== "1") faults.add(`${node.tagName}.${node.className} is translucent`);
    if ([...node.childNodes].some((child) => child.nodeType === Node.TEXT_NODE && child.data.trim())) judge(node);
    if (node.matches("#verdict, .line")) judge(node, "::before");
    const mayScroll = /auto|scroll/.test(getComputedStyle(node).overflow);
    const takesFocus = node.matches(TAB_STOPS) || (mayScroll && node.querySelector(TAB_STOPS));
    if (mayScroll && !takesFocus) faults.add(`${node.tagName}.${node.className} scrolls out of the keyboard's reach`);
    if (node.placeholder) for (const part of [null, "::placeholder"]) judge(node, part);
  }
  const { scrollWidth, clientWidth } = document.documentElement;
  if (scrollWidth > clientWidth) faults.add(`the page is ${scrollWidth} px wide in ${clientWidth}`);
  for (const node of document.querySelectorAll(".rows, .diff")) {
    if (node.scrollWidth > node.clientWidth) faults.add(`.${node.className} hides some of its width`);
  }
  return [...faults];
})();
