//! Reads Hadoop's `*-site.xml` files, with their includes and `${...}` references.

use std::path::Path;

use roxmltree::{Document, Node, ParsingOptions};

use crate::{Config, Context, Error, Result, os_user};

/// How deep includes may nest, and how many references one value may expand. Either can form a loop.
const MAX_STEPS: usize = 20;

pub(super) fn read(file: &Path, config: &mut Config) -> Result<()> {
    let mut properties = Vec::new();
    collect(file, 0, &mut properties)?;
    config.extend(properties.iter().cloned());
    let expanded: Vec<_> = properties.into_iter().map(|(key, value)| (key, expand(value, config))).collect();
    config.extend(expanded);
    Ok(())
}

fn collect(file: &Path, depth: usize, properties: &mut Vec<(String, String)>) -> Result<()> {
    if depth > MAX_STEPS {
        return Err(Error::illegal(format!("{}: includes nest more than {MAX_STEPS} deep", file.display())));
    }
    let text = std::fs::read_to_string(file).about(file.display())?;
    let options = ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = Document::parse_with_options(&text, options)
        .map_err(|cause| Error::illegal(format!("{}: {cause}", file.display())))?;
    for node in document.descendants().filter(Node::is_element) {
        if node.has_tag_name("property")
            && let (Some(key), Some(value)) = (field(node, "name"), field(node, "value"))
        {
            properties.push((key.trim().to_owned(), value.trim().to_owned()));
        } else if let ("include", Some(href)) = (node.tag_name().name(), node.attribute("href")) {
            let included = file.parent().unwrap_or(file).join(href);
            let optional = node.children().any(|child| child.tag_name().name() == "fallback");
            if included.exists() || !optional {
                collect(&included, depth + 1, properties)?;
            }
        }
    }
    Ok(())
}

/// A property's name or value, given as a child element or as an attribute.
fn field(property: Node, name: &str) -> Option<String> {
    match property.children().find(|child| child.has_tag_name(name)) {
        // Comments cut the text into pieces.
        Some(child) => Some(child.children().filter(Node::is_text).filter_map(|piece| piece.text()).collect()),
        None => property.attribute(name).map(str::to_owned),
    }
}

/// Replaces `${key}`, `${env.NAME}` and `${user.name}`. Like Hadoop, it stops at a reference to nothing.
fn expand(mut value: String, config: &Config) -> String {
    for _ in 0..MAX_STEPS {
        let Some((before, (name, after))) = value.split_once("${").and_then(|(a, b)| Some((a, b.split_once('}')?)))
        else {
            break;
        };
        let replacement = match name.strip_prefix("env.") {
            Some(variable) => std::env::var(variable).ok(),
            None if name == "user.name" => Some(os_user()),
            None => config.get(name).map(str::to_owned),
        };
        let Some(replacement) = replacement else { break };
        value = format!("{before}{replacement}{after}");
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(files: &[(&str, &str)]) -> Result<Config> {
        let dir = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(dir.path().join(name), text).unwrap());
        let mut config = Config::default();
        config.read_file(&dir.path().join(files[0].0)).map(|()| config)
    }

    #[test]
    fn a_file_saved_on_windows_with_includes_and_references_is_read() {
        let main = "\u{feff}<?xml version=\"1.0\"?>\r\n<configuration xmlns:xi=\"http://www.w3.org/2001/XInclude\">\r\n\
            <property><name> fs.defaultFS </name><value>\r\nhdfs://${host}:8020\r\n</value></property>\r\n\
            <xi:include href=\"more.xml\"/></configuration>";
        let more = r#"<configuration><property name="host" value="nn"/></configuration>"#;
        let config = load(&[("core-site.xml", main), ("more.xml", more)]).unwrap();
        assert_eq!(config.get("fs.defaultFS"), Some("hdfs://nn:8020"));
    }

    #[test]
    fn comments_within_a_value_do_not_count() {
        let text = "<configuration><property><name>a</name><value><!-- old -->x,<!-- y, -->z</value></property></configuration>";
        assert_eq!(load(&[("a.xml", text)]).unwrap().get("a"), Some("x,z"));
    }

    #[test]
    fn broken_xml_and_include_loops_name_the_file() {
        for text in ["<configuration><property>", r#"<configuration><include href="a.xml"/></configuration>"#] {
            assert!(load(&[("a.xml", text)]).unwrap_err().message().contains("a.xml: "));
        }
    }
}
