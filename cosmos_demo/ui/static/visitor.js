// A secret by which the app knows this browser's answers and, if shared, its files and gallery.
{
  const kept = document.cookie.match(/(?:^|; )cosmos_demo_visitor=([0-9a-f]{32})/);
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const secret = kept?.[1] ?? Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  // Inside another site's frame, as on a Space, only a partitioned cookie is kept.
  const scope = window.top === window ? "SameSite=Lax" : "SameSite=None; Secure; Partitioned";
  // biome-ignore lint/suspicious/noDocumentCookie: cookieStore is missing on plain HTTP.
  document.cookie = `cosmos_demo_visitor=${secret}; Path=/; Max-Age=31536000; ${scope}`;
}
