.class public La/a;
.super Ljava/lang/Object;
.source "SourceFile"

.field public static a:I
.field public b:J

.method public static a(I)I
    .registers 2
    .line 1
    sget v0, La/a;->a:I
    .line 2
    div-int/2addr v0, p0
    .line 3
    invoke-static {}, La/a;->b()V
    .line 4
    return v0
.end method

# An overload of the obfuscated name, told apart by its lines.
.method public static a()V
    .registers 1
    .line 5
    const/4 v0, 0
    sput v0, La/a;->a:I
    .line 6
    return-void
.end method

# It has no line table, so the mapping counts in dex pcs.
.method public static b()V
    .registers 0
    invoke-static {}, La/a;->a()V
    invoke-static {}, Lb/a;->a()V
    return-void
.end method
