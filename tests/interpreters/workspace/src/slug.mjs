export const slug = (text) => text.toLowerCase().replace(/\W+/g, "-");

export default slug;
