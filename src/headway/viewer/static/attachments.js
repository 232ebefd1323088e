// Pictures and PDFs. A picture is only ever an <img>, and a PDF is only ever downloaded.

function attachment({ name, media_type, digest, bytes }) {
  const address = EMBEDDED ? EMBEDDED[`attachments/${digest}`] : `api/attachments/${digest}`;
  const size = h("span.dim", {}, ` ${bytes < 1e6 ? `${whole(Math.ceil(bytes / 1e3))} kB` : `${(bytes / 1e6).toFixed(1)} MB`}`);
  if (!address) return h("figure", {}, h("figcaption", {}, said(name), size, h("span.dim", {}, ", not in this file")));
  if (media_type === "application/pdf") {
    const download = `${name.replace(/\.pdf$/i, "")}.pdf`;
    return h("figure", {}, h("figcaption", {}, badge("PDF"), " ", h("a", { href: address, download, title: "Download" }, said(name)), size));
  }
  const onclick = ({ currentTarget: button }) => button.setAttribute("aria-pressed", String(button.getAttribute("aria-pressed") !== "true"));
  const picture = h("img", { src: address, alt: name, loading: "lazy" });
  return h("figure", {}, h("button", { title: "Enlarge", "aria-pressed": "false", onclick }, picture), h("figcaption", {}, said(name), size));
}

const attachments = (listed) => listOf(listed).length > 0 && h("div.attachments", {}, listed.map(attachment));
