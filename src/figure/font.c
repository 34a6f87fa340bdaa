#include "figure/font.h"

#include <cairo-ft.h>

extern const char font_regular[], font_bold[];
extern const size_t font_regular_size, font_bold_size;

struct font {
    FT_Face file;
    cairo_font_face_t *face;
    FcFontSet *others; /* likest first. Listed only when needed, as that reads every font folder. */
    cairo_font_face_t **other_faces;
};

static struct font load_font(FT_Library library, const char *bytes, size_t size)
{
    FT_Face file;
    if (FT_New_Memory_Face(library, (const FT_Byte *)bytes, (FT_Long)size, 0, &file))
        g_error("the built-in font is damaged");
    return (struct font){file, cairo_ft_font_face_create_for_ft_face(file, 0)};
}

static void list_others(struct font *font, bool bold)
{
    FcConfig *config = FcInitLoadConfigAndFonts();
    FcPattern *wanted = FcNameParse((const FcChar8 *)(bold ? "sans\\-serif:bold" : "sans\\-serif"));
    FcConfigSubstitute(config, wanted, FcMatchPattern);
    FcDefaultSubstitute(wanted);
    FcFontSet *others = FcFontSort(config, wanted, FcTrue, NULL, &(FcResult){0});
    FcPatternDestroy(wanted);
    FcConfigDestroy(config);
    font->others = others ? others : FcFontSetCreate();
    font->other_faces = g_new0(cairo_font_face_t *, font->others->nfont);
}

/* Bitmap fonts, such as those of emoji, cannot be drawn at every size. */
static bool can_draw(FcPattern *font, gunichar character)
{
    FcCharSet *characters;
    FcBool is_outline;
    return FcPatternGetCharSet(font, FC_CHARSET, 0, &characters) == FcResultMatch &&
           FcCharSetHasChar(characters, character) &&
           FcPatternGetBool(font, FC_OUTLINE, 0, &is_outline) == FcResultMatch && is_outline;
}

cairo_font_face_t *font_for(gunichar character, bool bold)
{
    static FT_Library library;
    static struct font fonts[2];
    if (!library) {
        if (FT_Init_FreeType(&library))
            g_error("cannot start FreeType");
        fonts[0] = load_font(library, font_regular, font_regular_size);
        fonts[1] = load_font(library, font_bold, font_bold_size);
    }
    struct font *font = &fonts[bold];
    if (character < 0x80 || FT_Get_Char_Index(font->file, character))
        return font->face;
    if (!font->others)
        list_others(font, bold);
    for (int i = 0; i < font->others->nfont; i++) {
        if (!can_draw(font->others->fonts[i], character))
            continue;
        if (!font->other_faces[i])
            font->other_faces[i] = cairo_ft_font_face_create_for_pattern(font->others->fonts[i]);
        return font->other_faces[i];
    }
    return font->face;
}
